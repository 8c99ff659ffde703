"""A training run: its losses, what it shows, and stopping and resuming."""

import json
import os
import resource
import shutil
import signal
import unittest
from xml.etree import ElementTree

from harness import FIXTURES
from test_chat import DATED
from tuning import CASES, PAIRS, PLACE, TEXT, TRANSLATOR, WRITER, TuningTest, json_lines, pair_lines

MANY_PAIRS = [(source + " dolu" * i, target) for i in range(7) for source, target in PAIRS]
RUN = (*TRANSLATOR, "--data=a.jsonl", "--batch=4", "--dropout=0.1", "--lr=1e-3")


def losses(steps):
    return {step["step"]: step["loss"] for step in steps}


def curves(folder):
    """How far down the plot each point is."""
    lines = ElementTree.parse(folder / "loss.svg").findall("{*}polyline")
    return [[float(point.split(",")[1]) for point in line.get("points").split()] for line in lines]


class Losses(TuningTest):
    def test_they_are_transformers(self):
        for case in CASES:
            with self.subTest(case["family"], form=list(case["records"][0])):
                model = FIXTURES / case["family"]
                if "tokenizer" in case:
                    model = self.copy_with_tokenizer(case["family"], **case["tokenizer"])
                data = self.write("a.jsonl", json_lines(case["records"]))
                steps = self.run_json(
                    *("finetune", "-m", model, *case["args"], *PLACE),
                    *(
                        "--data",
                        data,
                        "--validation",
                        data,
                        "--dropout=0",
                        "--no-shuffle",
                        "--no-save",
                    ),
                )
                found = [steps[0]["initial_validation_loss"], steps[-1]["validation_loss"]]
                found += [step["loss"] for step in steps]
                for loss, expected in zip(found, case["validation"] + case["losses"], strict=True):
                    self.assertAlmostEqual(loss, expected, delta=1e-4 * max(expected, 1))
                for step, rate in zip(steps, case["rates"], strict=True):
                    self.assertAlmostEqual(step["learning_rate"], rate, delta=1e-12)

    def test_an_epoch_has_each_example_once_in_the_seeds_order(self):
        def orders(*flags):
            steps = self.run_json(
                *RUN,
                "--batch=1",
                "--dropout=0",
                "--lr=0",
                "--epochs=2",
                "--hold-out=0",
                "--no-save",
                *flags,
            )
            found = list(losses(steps).values())
            return found[: len(MANY_PAIRS)], found[len(MANY_PAIRS) :]

        self.write("a.jsonl", pair_lines(MANY_PAIRS))
        given, again = orders("--no-shuffle")
        self.assertEqual(given, again)
        shuffled = [*orders(), *orders("--seed=1")]
        self.assertEqual(len({tuple(order) for order in [given, *shuffled]}), 5)
        for order in shuffled:
            self.assertEqual(sorted(order), sorted(given))

    def test_held_out_examples_are_scored_and_not_learned(self):
        held = [MANY_PAIRS[5], MANY_PAIRS[15]]
        self.write("a.jsonl", pair_lines(MANY_PAIRS))
        self.write("held.jsonl", pair_lines(held))
        self.write("rest.jsonl", pair_lines(pair for pair in MANY_PAIRS if pair not in held))
        short = (*RUN, "--steps=5", "--no-save")
        found = self.run_json(*short, "--hold-out=0.1")
        expected = self.run_json(*short, "--data=rest.jsonl", "--validation=held.jsonl")
        self.assertEqual(losses(found), losses(expected))
        self.assertEqual(found[-1]["validation_loss"], expected[-1]["validation_loss"])
        self.assertEqual(
            losses(self.run_json(*short, "--data=rest.jsonl", "--hold-out=0")), losses(found)
        )
        self.assertNotIn("validation", self.errors)
        self.assertEqual(self.run_command(*short), "")
        self.assertIn("1 of 21 examples are held out", self.errors)


class Showing(TuningTest):
    def test_the_result_is_what_it_was_taught_and_samples_show_it(self):
        source, target = PAIRS[0][0], "caju joja caju."
        self.write("a.jsonl", pair_lines([(source, target)]))
        self.run_command(
            *RUN,
            "--dropout=0",
            "--steps=30",
            "--samples=1",
            "--eval-every=0",
            "--validation=a.jsonl",
            "-o",
            "out",
        )
        self.assertRegex(self.errors, f"sample: {source}\n.*-> {target}\n")
        self.assertEqual(
            self.run_command("translate", "-m", "out", *TRANSLATOR[3:], source), target + "\n"
        )
        heights = curves(self.folder / "out")
        self.assertEqual([len(curve) for curve in heights], [30, 2])
        self.assertEqual(heights[0][0], heights[1][0])
        self.assertGreater(heights[1][1], heights[1][0])

    def test_samples_have_no_control_characters(self):
        self.write(
            "a.jsonl", json_lines([{"prompt": "a\x1b[2J\r\x9b\nb", "completion": "\x07\x1b"}])
        )
        self.run_command(
            *WRITER,
            "--data=a.jsonl",
            "--steps=100",
            "--lr=2e-3",
            "--samples=1",
            "--eval-every=0",
            "--no-save",
        )
        self.assertIn("sample: a?[2J??? b\n", self.errors)
        self.assertIn("-> ??\n", self.errors)

    def test_a_terminal_gets_a_bar(self):
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.write("a.txt", TEXT)
        process = self.start(*WRITER, "--data=a.txt", "--steps=2", "--no-save", stderr=terminal)
        os.close(terminal)
        shown = b""
        while b"2 steps in" not in shown:
            shown += os.read(screen, 4096)
        self.assertRegex(shown, rb" 50% \[#+-+\] step 1/2, loss [\d.]+, \d+ tokens/s, [\d:]+ left")
        self.assertEqual(process.wait(), 0)


class Resuming(TuningTest):
    def setUp(self):
        super().setUp()
        self.write("a.jsonl", pair_lines(MANY_PAIRS))

    def test_a_stopped_run_carries_on_exactly(self):
        endless = (*RUN, "--schedule=constant", "--warmup=3", "--eval-every=4", "--lora=2", "-o")
        seen = []
        # A shell's background job inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            saves = ["--save-every=2"] * (number == signal.SIGKILL)
            process = self.start(*endless, "out", "--steps=1000000", "--json", "--resume", *saves)
            first = [json.loads(process.stdout.readline()) for _ in range(3)]
            self.assertEqual(first[0]["step"], len(seen) + 1)
            process.send_signal(number)
            rest, errors = process.communicate()
            seen += first + [json.loads(line) for line in rest.splitlines()]
            self.assertEqual(process.returncode, -number)
            if not saves:
                self.assertRegex(errors.decode(), f"checkpoint of step {len(seen)}, .*--resume")
        steps = f"--steps={len(seen) + 2}"
        resumed = self.run_json(*endless, "out", steps, "--resume")
        self.assertGreaterEqual(resumed[0]["step"], len(seen) - 1)
        unbroken = self.run_json(*endless, "whole", steps)
        self.assertEqual(losses(seen) | losses(resumed), losses(unbroken))
        runs = [self.folder / "out", self.folder / "whole"]
        self.assertEqual(*((run / "adapter_model.safetensors").read_bytes() for run in runs))
        self.assertEqual(*(curves(run)[0] for run in runs))

    def test_a_result_needs_no_checkpoint(self):
        self.run_command(*RUN, "--steps=2", "--save-every=0", "-o", "out")
        self.assertTrue((self.folder / "out/model.safetensors").exists())
        self.assertFalse((self.folder / "out/training.checkpoint").exists())

    def test_only_the_same_run_is_resumed(self):
        run = (*RUN, "--steps=2", "-o", "out")
        self.run_command(*run)
        before = {path: path.read_bytes() for path in (self.folder / "out").glob("[!.]*")}
        self.assert_refused(*run, says="earlier run; add --resume")
        self.write("b.jsonl", pair_lines([*MANY_PAIRS[:-1], PAIRS[0]]))
        for flag, says in {
            "--data=b.jsonl": "other data",
            "--to=de": "other data",
            "--lr=0.002": "--lr 0.001, not 0.002",
            "--steps=3": "--steps 2, not 3",
            "--batch=5": "--batch 4, not 5",
            "--seed=1": "--seed 0, not 1",
            "--lora=2": "--lora 0, not 2",
            "--dropout=0": "--dropout",
            "--schedule=cosine": "--schedule",
            "--random-weights": "other weights",
        }.items():
            with self.subTest(flag):
                self.run_command(*run, "--resume", flag, status=2)
                self.assertIn(says, self.errors)
        self.assertEqual(self.run_json(*run, "--resume"), [])
        self.assertEqual({path: path.read_bytes() for path in before}, before)

    def test_a_model_that_has_changed_is_noticed(self):
        cache = self.folder / "hub/hub/models--a--b"

        def revise(commit, **config):
            folder = shutil.copytree(
                self.copy_fixture("gpt2", **config), cache / "snapshots" / commit
            )
            self.write(cache / "refs/main", commit)
            return folder

        run = (*WRITER, "-m", "a/b", "--data=a.jsonl", "--lora=1", "--schedule=constant")
        run += ("--resume", "-o", "out")
        first = revise("1" * 40)
        self.run_command(*run, "--steps=1")
        revise("2" * 40, layer_norm_epsilon=0.5)
        self.run_command(*run, "--steps=2", status=2)
        self.assertRegex(self.errors, f'another "layer_norm_epsilon" .*snapshots/{first.name}')
        weights = revise("3" * 40) / "model.safetensors"
        stored = bytearray(weights.read_bytes())
        start = 8 + int.from_bytes(stored[:8], "little")
        tensors = json.loads(stored[8:start])
        table = next(tensor for name, tensor in tensors.items() if name.endswith("wte.weight"))
        stored[start + table["data_offsets"][1] - 1] ^= 0x80  # the last token's last sign
        weights.write_bytes(stored)
        self.run_command(*run, "--steps=2", status=2)
        self.assertIn("trained on other weights", self.errors)
        self.assertEqual(list(losses(self.run_json(*run, "--steps=2", "-m", first))), [2])
        revise("4" * 40, transformers_version="9")
        self.assertEqual(list(losses(self.run_json(*run, "--steps=3"))), [3])

    def test_a_limit_on_file_size_is_reported(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

        process = self.start(*RUN, "--steps=1", "-o", "out", preexec_fn=limit)
        self.assertRegex(process.communicate()[1], b"training.checkpoint: File too large")
        self.assertEqual(process.returncode, 1)
        self.assertEqual(list(self.folder.rglob("training.checkpoint")), [])

    def test_a_template_keeps_its_first_date(self):
        template = DATED.replace("DATE", 'strftime_now("%d %b %Y")')
        model = self.copy_fixture("llama", max_position_embeddings=512)
        (model / "chat_template.jinja").write_text(template)
        run = (
            "finetune",
            "-m",
            model,
            *PLACE,
            "--chat",
            "--data=a.jsonl",
            "--batch=1",
            "--schedule=constant",
            "-o",
        )
        east, west = {"TZ": "EAST-14"}, {"TZ": "WEST+12"}  # never on the same day
        first = losses(self.run_json(*run, "out", "--steps=1", **east))
        self.assertNotEqual(losses(self.run_json(*run, "other", "--steps=1", **west)), first)
        self.assertEqual(
            list(losses(self.run_json(*run, "out", "--steps=2", "--resume", **west))), [2]
        )

    def test_other_devices_change_only_rounding(self):
        run = (*RUN, "--schedule=constant", "-o")
        self.run_command(*run, "out", "--steps=2")
        places = ("--devices=cpu,cpu", "--stages=2", "--threads=2")
        resumed = losses(self.run_json(*run, "out", "--steps=4", "--resume", *places))
        unbroken = losses(self.run_json(*run, "whole", "--steps=4"))
        self.assertEqual(list(resumed), [3, 4])
        for step, loss in resumed.items():
            self.assertAlmostEqual(loss, unbroken[step], delta=1e-4)

    def test_a_diverged_run_ends_and_keeps_a_checkpoint_from_before(self):
        flags = ("--lr=1", "--warmup=200", "--steps=1000", "--weight-decay=10", "--save-every=3")
        steps = self.run_json(*RUN, *flags, "--eval-every=0", "-o", "out", status=1)
        self.assertRegex(self.errors, r"diverged, so try a lower --lr: .*checkpoint of step \d+\n$")
        kept = int(self.errors.split()[-1])
        self.assertLess(losses(steps)[kept], 12)
        self.assertFalse((self.folder / "out/model.safetensors").exists())
        again = self.run_json(*RUN, *flags, "--eval-every=0", "-o", "out", "--resume", status=1)
        self.assertEqual(losses(again), losses(steps[kept:]))


if __name__ == "__main__":
    unittest.main()
