"""Bad input gets one clear message and the right exit status."""

import shutil
import unittest

from harness import FIXTURES, TO_FRENCH, CommandTest
from tensors import read_tensors, write_tensors

GPT2 = ("generate", "-m", FIXTURES / "gpt2", "text")


class Checkpoints(CommandTest):
    def assert_model_refused(self, model, says):
        kept = self.folder / "kept.txt"
        kept.write_text("earlier work")
        self.assert_refused("generate", "-m", model, "-o", kept, "text", says=says)
        self.assertEqual(kept.read_text(), "earlier work")
        self.assertEqual(list(self.folder.glob("kept*")), [kept])

    def test_missing(self):
        self.assert_model_refused("./nowhere", "nowhere")
        self.assert_model_refused(self.folder, "has no config.json")
        model = self.copy_fixture("gpt2")
        (model / "model.safetensors").unlink()
        self.assert_model_refused(model, "model.safetensors")

    def test_missing_from_the_cache_when_offline(self):
        cached, commit = self.folder / "hub/hub/models--a--b", "1" * 40
        (cached / "refs").mkdir(parents=True)
        (cached / "refs/main").write_text(commit)
        without_weights = shutil.ignore_patterns("*.safetensors")
        shutil.copytree(FIXTURES / "gpt2", cached / "snapshots" / commit, ignore=without_weights)
        self.assert_model_refused("a/b", "model.safetensors.*HF_HUB_OFFLINE is set")

    def test_cut(self):
        model = self.copy_fixture("gpt2")
        weights = model / "model.safetensors"
        weights.write_bytes(weights.read_bytes()[:-100])
        self.assert_model_refused(model, "model.safetensors")

    def test_mismatched(self):
        self.assert_model_refused(self.copy_fixture("gpt2", n_layer=9), r"lacks h\.\d")
        self.assert_model_refused(self.copy_fixture("gpt2", n_layer=1), r"holds h\.\d.*not explain")
        self.assert_model_refused(self.copy_fixture("gpt2", n_embd=128), r"shape \[\d+, 64\].*128")
        untied = self.copy_fixture("gpt2", tie_word_embeddings=False)
        self.assert_model_refused(untied, "lacks lm_head.weight")

    def test_unsupported(self):
        self.assert_model_refused(
            self.copy_fixture("gpt2", model_type="bert"), '"bert" is not supp'
        )
        variant = self.copy_fixture("gpt2", scale_attn_by_inverse_layer_idx=True)
        self.assert_model_refused(variant, "scale_attn_by_inverse_layer_idx: only false")
        self.assert_model_refused(self.copy_fixture("gpt2", n_head=0), "n_head: must be a whole")
        self.assert_model_refused(self.copy_fixture("gpt2", n_head=7), "does not divide into 7")

    def test_damaged_weights_give_no_text(self):
        model = self.copy_fixture("gpt2")
        tensors = read_tensors(model / "model.safetensors")
        _, values = tensors["ln_f.weight"]
        values[0] = float("nan")
        write_tensors(model / "model.safetensors", tensors)
        self.assertEqual(self.run_command("generate", "-m", model, "text", status=2), "\n")
        self.assertIn("not finite", self.errors)


class Usage(CommandTest):
    def test_flags(self):
        self.assert_refused("generate", "text", says="name a model")
        self.assert_refused("summarise", says="unknown command")
        self.assert_refused(*GPT2, "--beam", 2, says="did you mean --beams")
        self.assert_refused(*GPT2, "--beams", says="--beams needs a value")
        self.assert_refused(*GPT2, "--beams", "2.5", says="not a whole number from 1 to 32")
        self.assert_refused(*GPT2, "--top-p", "nan", says="not a number from 0 to 1")
        self.assert_refused(*GPT2, "--stages", 9, says="9 stages are too many")
        self.assert_refused(*GPT2, "--dtype", "f16", says="cpu cannot run f16")
        self.assert_refused(*GPT2, "-i", "x", says="not both")
        self.assert_refused("tokenize", "--beams", 2, says="tokenize does not take --beams")

    def test_devices(self):
        self.assert_refused(*GPT2, "--devices", "cuda:0", says="cuda:0 is not present")
        self.assert_refused(*GPT2, "--devices", "t4", says="only `plan` takes")
        self.assert_refused(*GPT2, "--devices", "gpu", says='unknown device "gpu"')
        self.assert_refused(*GPT2, "--devices", "cpu=8", says="give a positive number and a unit")
        self.assert_refused(*GPT2, "--devices", "cpu=100KiB", says="short", status=3)

    def test_languages(self):
        nllb = ("-m", FIXTURES / "nllb", "text")
        self.assert_refused("translate", *nllb, says="give --from and --to")
        self.assert_refused("generate", *nllb, says="give --from and --to")
        self.assert_refused("translate", *TO_FRENCH, "--to", "fra_Latin", "x", says="fra_Latn")
        self.assert_refused(*GPT2, "--from", "en", "--to", "fr", says="has no language codes")


if __name__ == "__main__":
    unittest.main()
