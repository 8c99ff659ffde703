"""--trace. The class Simulated needs the simulated GPUs."""

import json
import os
import subprocess
import unittest
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise

from harness import FIXTURES, PROGRAM, TO_FRENCH, CommandTest

NEW_TOKENS = 6
LENGTHS = ("--min-new-tokens", NEW_TOKENS, "--max-new-tokens", NEW_TOKENS)
GENERATE = ("generate", "-m", FIXTURES / "gpt2", *LENGTHS)
TWO_CPUS = ("--devices", "cpu,cpu", "--stages", 2, "--threads", 2)
TWO_GPUS = ("--devices", "cuda:0,cuda:1", "--stages", 2)
ROW_BYTES = 64 * 4  # the fixtures' width, in f32
# Each device's clock is set against the host's to within the time of a few calls.
SKEW_US = 1000


def end(event):
    return event["ts"] + event["dur"]


class TraceTest(CommandTest):
    def read_trace(self):
        """{process name: {track name: slices}}, having checked that no two slices overlap."""
        events = json.loads((self.folder / "trace.json").read_text(), parse_float=Decimal)
        names, slices = {}, defaultdict(list)
        for event in events:
            if event["ph"] == "M":
                thread = {"process_name": None, "thread_name": event["tid"]}[event["name"]]
                self.assertNotIn((event["pid"], thread), names)
                names[event["pid"], thread] = event["args"]["name"]
            else:
                self.assertEqual(event["ph"], "X")
                self.assertGreaterEqual(min(event["ts"], event["dur"]), 0)
                slices[event["pid"], event["tid"]].append(event)
        processes = defaultdict(dict)
        for (process, thread), track in slices.items():
            for earlier, later in pairwise(track):
                self.assertLessEqual(end(earlier), later["ts"])
            processes[names[process, None]][names[process, thread]] = track
        return processes

    def check_steps(self, tracks):
        """Follows every step from the host through its stages and back. Returns their slices."""
        host = defaultdict(list)
        for event in tracks["host"]:
            host[event["name"]].append(event)
        visits, arrivals = defaultdict(list), {}
        for name, track in sorted(tracks.items()):
            for event in track if name != "host" else []:
                number, words = event["args"]["step"], name.replace(":", "").split()
                if words[0] == "stage":
                    visits[number].append((words[1], event))
                else:
                    arrivals[number, words[1], words[3]] = event
        self.assertEqual(sorted(visits), list(range(len(host["schedule"]))))
        self.assertEqual((len(host["embed"]), len(host["search"])), (len(visits), len(visits)))
        for number, route in visits.items():
            self.assertLess(end(host["embed"][number]), route[0][1]["ts"] + SKEW_US)
            self.assertLess(end(route[-1][1]), host["search"][number]["ts"] + SKEW_US)
            self.assertTrue(all(event["dur"] > 0 for _, event in route))
            for (sender, sent), (receiver, received) in pairwise(route):
                transfer = arrivals.pop((number, sender, receiver))
                self.assertEqual((received["name"], received["args"]), (sent["name"], sent["args"]))
                size = {"bytes": sent["args"]["rows"] * ROW_BYTES}
                self.assertEqual(transfer["args"], sent["args"] | size)
                self.assertLess(end(sent), transfer["ts"] + SKEW_US)
                self.assertEqual(end(transfer), received["ts"])
        self.assertEqual(arrivals, {})
        return [[event for _, event in visits[number]] for number in sorted(visits)]

    def check_generation(self, placement):
        """One prompt is one step for each new token, through both stages and all three lanes."""
        (prompt,) = self.run_json("tokenize", "-m", FIXTURES / "gpt2", "the cat sat")
        command = (*GENERATE, *placement, "the cat sat")
        text = self.run_command(*command, "--trace", "trace.json")
        self.assertEqual(text, self.run_command(*command))
        ((process, tracks),) = self.read_trace().items()
        rows = [len(prompt["tokens"])] + [1] * (NEW_TOKENS - 1)
        self.assertEqual(
            [[(event["name"], event["args"]) for event in s] for s in self.check_steps(tracks)],
            [[("decode", {"step": n, "lane": n % 3, "rows": r})] * 2 for n, r in enumerate(rows)],
        )
        return process, sorted(tracks)

    def check_translation(self, placement):
        texts = [" ".join(["the cat"] * n) for n in range(1, 5)]
        sources = self.run_json("tokenize", *TO_FRENCH[:4], *texts)
        command = ("translate", *TO_FRENCH, *placement, *LENGTHS, "--trace", "trace.json", *texts)
        self.run_command(*command)
        (tracks,) = self.read_trace().values()
        rows = defaultdict(int)
        for step in self.check_steps(tracks):
            rows[step[0]["name"]] += step[0]["args"]["rows"]
        tokens = sum(len(source["tokens"]) for source in sources)
        self.assertEqual(rows, {"encode": tokens, "cross": tokens, "decode": 4 * NEW_TOKENS})


class Cpu(TraceTest):
    def test_two_stages(self):
        (self.folder / "trace.json").write_text("an older and longer trace\n" * 10000)
        tracks = ["host", "link 0 -> 1: local", "stage 0: cpu", "stage 1: cpu"]
        self.assertEqual(self.check_generation(TWO_CPUS), ("replica 0", tracks))
        self.check_translation(TWO_CPUS)

    def test_a_bad_path_is_refused_before_the_model_is_looked_for(self):
        os.mkfifo(self.folder / "pipe")
        paths = {"no/trace.json": "No such file", ".": "directory", "pipe": "stream", "-": "stream"}
        for path, reason in paths.items():
            self.assert_refused("generate", "-m", "./absent", "--trace", path, "a", says=reason)

    def test_a_run_that_cannot_start_leaves_the_path_as_it_was(self):
        (self.folder / "old.json").write_text("[]")
        for path in ("old.json", "new.json"):
            self.assert_refused("generate", "-m", "./absent", "--trace", path, "a", says="absent")
        self.assertEqual(
            [(f.name, f.read_text()) for f in self.folder.iterdir()], [("old.json", "[]")]
        )

    def test_the_other_files_of_the_run_are_refused(self):
        kept = self.folder / "kept"
        kept.write_text("# a\n")
        (self.folder / "alias").symlink_to("kept")
        for flag, use in (("-i", "input"), ("-o", "output"), ("-c", "config")):
            self.assert_refused(*GENERATE, flag, "kept", "--trace", "alias", says=f"also the {use}")
        self.assert_refused(*GENERATE, "-o", "new", "--trace", "./new", says="also the output")
        command = [PROGRAM, *map(str, GENERATE), "--trace", "kept"]
        with kept.open("r+") as file:
            for streams in ((file, subprocess.DEVNULL), (subprocess.DEVNULL, file)):
                done = subprocess.run(
                    command,
                    stdin=streams[0],
                    stdout=streams[1],
                    stderr=subprocess.PIPE,
                    **self.process_options(),
                )
                self.assertIn(b"kept is also the", done.stderr)
        self.assertEqual(kept.read_text(), "# a\n")

    def test_a_failed_write_is_reported_and_the_results_are_whole(self):
        for tokens in (1, 100):  # the first fails on closing, the second during the job
            command = (*GENERATE[:3], "--min-new-tokens", tokens, "--max-new-tokens", tokens, "a")
            failing = ("--trace", "/dev/full", "-o", "out.txt")
            self.assert_refused(*command, *failing, says="incomplete: No space", status=1)
            self.assertEqual(
                (self.folder / "out.txt").read_bytes().decode(), self.run_command(*command)
            )


class Simulated(TraceTest):
    environment = {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}

    def test_two_gpus(self):
        process, tracks = self.check_generation(TWO_GPUS)
        self.assertIn("simulated", process)
        stages = [f"stage {n}: cuda:{n} (simulated)" for n in range(2)]
        self.assertEqual(tracks, ["host", "link 0 -> 1: nccl", *stages])
        self.check_translation(TWO_GPUS)

    def test_each_replica_is_a_process(self):
        replicas = ("--devices", "cuda:0,cuda:1", "--stages", 1)
        self.run_command(*GENERATE, *replicas, "--trace", "trace.json", "a", "the")
        processes = self.read_trace()
        self.assertEqual(sorted(name[:9] for name in processes), ["replica 0", "replica 1"])
        for tracks in processes.values():
            self.assertEqual(len(self.check_steps(tracks)), NEW_TOKENS)

    def test_events_are_timed_only_when_tracing(self):
        for flags in ((), ("--trace", "trace.json")):
            self.run_command(*GENERATE, *TWO_GPUS, *flags, "a", CUDASIM_STATS="stats.json")
            counters = json.loads((self.folder / "stats.json").read_text())
            self.assertEqual((counters["violations"], counters["live_allocations"]), (0, 0))
            self.assertEqual(counters["timed_events"] > 0, bool(flags))


if __name__ == "__main__":
    unittest.main()
