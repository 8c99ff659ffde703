"""The command on simulated GPUs whose links are broken."""

import json
import unittest

from harness import FIXTURES, CommandTest

GENERATE = ("generate", "-m", FIXTURES / "gpt2", "--dtype", "f32", "--threads", 1)
GENERATE += ("--min-new-tokens", 6, "--max-new-tokens", 6, "the", "a")
TWO_GPUS = ("--devices", "cuda:0,cuda:1", "--stages", 2)
# For each link: one transfer that connects it, then a small pattern and a large one.
START_UP_TRANSFERS = 3
IMPATIENT = {"LAYERSPAN_LINK_DEADLINE_MS": "300"}


class Links(CommandTest):
    environment = {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}

    def generate(self, *placement, **options):
        """Also requires that the run broke no rule of CUDA's or NCCL's, and freed everything."""
        text = self.run_command(*GENERATE, *placement, CUDASIM_STATS="stats.json", **options)
        self.counters = json.loads((self.folder / "stats.json").read_text())
        self.assertEqual((self.counters["violations"], self.counters["live_allocations"]), (0, 0))
        return text

    def assert_one_line(self, pattern):
        self.assertEqual(self.errors.count("\n"), 1, self.errors)
        self.assertRegex(self.errors, pattern)

    def test_a_broken_link_falls_back_with_one_note(self):
        healthy = self.generate(*TWO_GPUS)
        self.assertEqual(self.errors, "")
        self.assertEqual(self.counters["communicators"], 2)
        self.assertGreater(self.counters["transfers"], START_UP_TRANSFERS)
        faults = [
            ({"CUDASIM_FAIL": "ncclCommInitRankConfig:2"}, "creating a communicator"),
            ({"CUDASIM_LINKS": "mute"} | IMPATIENT, "did not connect within 0.9 s"),
            ({"CUDASIM_LINKS": "hang"} | IMPATIENT, "did not deliver a message within 0.3 s"),
            ({"CUDASIM_LINKS": "hang:3"} | IMPATIENT, "nothing arrived within 0.3 s"),
            ({"CUDASIM_LINKS": "garble"}, "damaged"),
            ({"CUDASIM_LINKS": "garble:3"}, "damaged"),
            ({"CUDA_LAUNCH_BLOCKING": "1"}, "CUDA_LAUNCH_BLOCKING is set"),
        ]
        for variables, cause in faults:
            with self.subTest(variables):
                self.assertEqual(self.generate(*TWO_GPUS, **variables), healthy)
                self.assert_one_line(f"cuda:0 -> cuda:1 will go through host memory .*{cause}")
                self.assertLessEqual(self.counters["transfers"], START_UP_TRANSFERS)

    def test_the_log_of_nccl_stays_out_of_the_results(self):
        quiet = self.generate(*TWO_GPUS)
        for level in ("INFO", "VERSION"):
            self.assertEqual(self.generate(*TWO_GPUS, NCCL_DEBUG=level), quiet)
            self.assertIn("NCCL version", self.errors)

    def test_replicas_share_the_note(self):
        placement = ("--devices", "cuda:0,cuda:1,cuda:2,cuda:3", "--stages", 2)
        text = self.generate(*placement, CUDASIM_LINKS="garble")
        self.assert_one_line(r"so cuda:\d -> cuda:\d, cuda:\d -> cuda:\d will")
        self.assertEqual(text, self.run_command(*GENERATE, "--devices", "cpu"))

    def test_nccl_by_name_does_not_fall_back(self):
        for fault, cause in (("garble", "damaged"), ("hang", "within 0.3 s")):
            with self.subTest(fault):
                options = {"status": 1, "CUDASIM_LINKS": fault} | IMPATIENT
                self.assertEqual(self.generate(*TWO_GPUS, "--transport", "nccl", **options), "")
                self.assert_one_line(f"--transport nccl: .*{cause}")

    def test_a_link_that_hangs_during_a_job_ends_the_run(self):
        """Before a CPU stage, the receiving GPU's thread is itself stuck in a wait."""
        before_cpu = ("--devices", "cuda:0,cuda:1,cpu", "--stages", 3)
        hang = {"CUDASIM_LINKS": f"hang:{START_UP_TRANSFERS + 2}"} | IMPATIENT
        for placement in (TWO_GPUS, before_cpu):
            with self.subTest(placement):
                self.assertEqual(self.generate(*placement, status=1, **hang), "")
                self.assert_one_line(r"from cuda:\d to cuda:\d has delivered nothing for 0.3 s")

    def test_a_bad_deadline_is_refused(self):
        for value in ("", "soon", "5", "300ms"):
            self.assert_refused(*GENERATE, says="whole number", LAYERSPAN_LINK_DEADLINE_MS=value)


if __name__ == "__main__":
    unittest.main()
