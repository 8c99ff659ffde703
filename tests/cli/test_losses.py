"""A simulated GPU is lost under the command and under the Python binding."""

import importlib
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

MODEL = Path(__file__).resolve().parents[1] / "fixtures/gpt2"
TEXTS = ["balu towe", "sowo", "hiwe balu", "sebo"]
OPTIONS = {"devices": "cuda:0,cuda:1", "dtype": "f32", "context": 16, "max-new-tokens": 3}


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.trigger = Path(folder.name) / "lost"
        os.environ["CUDASIM_LOSE"] = f"0:{self.trigger}"


class Command(Case):
    def run_twice(self, stages):
        """The lines before the loss, and the ended process with those after it."""
        flags = [f"--{name}={value}" for name, value in {**OPTIONS, "stages": stages}.items()]
        command = [os.environ["LAYERSPAN"], "generate", "-m", MODEL, *flags]
        lines = "".join(text + "\n" for text in TEXTS)
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
            process.stdin.write(lines)
            process.stdin.flush()
            before = "".join(process.stdout.readline() for _ in TEXTS)
            self.trigger.touch()
            after, errors = process.communicate(lines)
        self.assertEqual(errors.count("fallen off the bus"), 1, errors)
        self.assertEqual(len(before.split()), 3 * len(TEXTS))
        return before, subprocess.CompletedProcess(command, process.returncode, after, errors)

    def test_another_replica_finishes_the_job(self):
        before, done = self.run_twice(stages=1)
        self.assertEqual((done.returncode, done.stdout), (0, before))
        self.assertIn("replica 0 is lost", done.stderr)

    def test_the_only_replica_fails_it(self):
        _, done = self.run_twice(stages=2)
        self.assertEqual((done.returncode, done.stdout), (1, ""))


class Binding(Case):
    def test_a_loss_is_one_warning(self):
        layerspan = importlib.import_module("layerspan")
        with layerspan.load(MODEL, stages=1, **OPTIONS) as model:
            before = model.generate(TEXTS)
            self.trigger.touch()
            with self.assertWarnsRegex(layerspan.PlacementWarning, "replica 0 is lost") as caught:
                self.assertEqual(model.generate(TEXTS), before)
                self.assertEqual(list(model.stream(" ")), [" "])
            self.assertEqual([warning.filename for warning in caught.warnings], [__file__])


if __name__ == "__main__":
    unittest.main()
