"""Training a checkpoint that stores its tied tables apart. Equal ones count as one."""

import unittest
from array import array

from harness import FIXTURES
from tensors import read_tensors, write_tensors
from tuning import PAIRS, PLACE, TuningTest, pair_lines

SHARED = "model.shared.weight"
ENCODER, DECODER = (f"model.{stack}.embed_tokens.weight" for stack in ("encoder", "decoder"))
HEAD = "lm_head.weight"


class StoredCopies(TuningTest):
    def bart_with_copies(self, halved=None):
        path = self.copy_fixture("bart") / "model.safetensors"
        tensors = read_tensors(path)
        shape, table = tensors[SHARED]
        for name in ENCODER, DECODER, HEAD:
            tensors[name] = shape, array("f", (v / 2 for v in table)) if name == halved else table
        write_tensors(path, tensors)
        return path.parent

    def tune(self, model, output):
        """The result's tensors, which must score as the model did when the run ended."""
        data = self.write("a.jsonl", pair_lines(PAIRS))
        run = ("finetune", *PLACE, "--data", data, "--validation", data, "--lr=1e-3", "--steps=2")
        ending = self.run_json(*run, "-m", model, "-o", output)[-1]
        again = self.run_json(*run, "-m", output, "--no-save")[0]
        self.assertEqual(again["initial_validation_loss"], ending["validation_loss"])
        return read_tensors(self.folder / output / "model.safetensors")

    def test_equal_copies_are_trained_as_one_table(self):
        result = self.tune(self.bart_with_copies(), "copies")
        self.assertTrue(result == self.tune(FIXTURES / "bart", "plain"))

    def test_a_copy_that_differs_is_trained_and_saved_by_itself(self):
        for name in ENCODER, HEAD:
            with self.subTest(name):
                model = self.bart_with_copies(halved=name)
                _, before = read_tensors(model / "model.safetensors")[name]
                result = self.tune(model, name)
                moved = max(abs(a - b) for a, b in zip(result[name][1], before, strict=True))
                self.assertTrue(0 < moved < 3e-3, f"AdamW moves a value by about the rate: {moved}")
                self.assertIn(SHARED, result)


if __name__ == "__main__":
    unittest.main()
