"""Every allocation and file operation fails in turn, while commands read and write files."""

import json
import subprocess
import unittest
from unittest import mock

from sweep import FIXTURES, HANG_SECONDS, PROGRAM, ROOT, SWEEP, Fault, Sweep, same_lines

MODEL = ("-m", FIXTURES / "gpt2")
GENERATE = ("generate", *MODEL, "--threads", 1, "--max-new-tokens", 2)
RESUME = ("-i", "in", "-o", "out", "--resume")
TEXT = "one two\nthree\nfour five\n"
PRIVATE = 0o600
CONFIG = """@include "part.cfg"
devices = ( { id = "cuda:0"; card = "t4"; memory = "4GiB"; }, "cuda:1@t4" );
decoding = { beams = 2; length_penalty = 0.5; early_stopping = true; };
"""


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
        (folder / name).chmod(PRIVATE)


def writes_files(files, *arguments):
    """Each file is as it was or as it should become, and no other is left behind."""
    clean = {}

    def scenario(trial):
        fill(trial.folder, files)
        done = trial.run(*arguments)
        found = contents(trial.folder)
        if not trial.fault.cause:
            clean.update(found)
        assert clean != files, "nothing was written"
        for name in {*found, *clean}:
            allowed = [clean.get(name), *([files.get(name)] if done.returncode else [])]
            assert found.get(name) in allowed or unremoved(trial, name), (name, found.get(name))
        assert all((trial.folder / name).stat().st_mode & 0o777 == PRIVATE for name in files)

    return scenario


def unremoved(trial, name):
    return ".partial-" in name and "FAULT_LASTS" in trial.fault.variables


def file_job(files, expected, *arguments):
    """No fault loses the old output or a finished line, and --resume then completes the job."""
    resumed = []

    def scenario(trial):
        fill(trial.folder, files)
        done = trial.run(*arguments)
        found = contents(trial.folder)
        if done.returncode:
            assert found.get("out") in (files.get("out"), expected["out"]), found
            kept = files.get("out.partial", "").rpartition("\n")[0]
            assert found.get("out.partial", found.get("out", "")).startswith(kept), found
            if found in resumed:
                return
            resumed.append(found)
            trial.run(*arguments, "--resume", with_fault=False)
            found = contents(trial.folder)
        found.pop("out.layerspan", None)
        assert found == expected, found
        assert "out" not in files or (trial.folder / "out").stat().st_mode & 0o777 == PRIVATE

    return scenario


def result_of(sweep, files, *arguments):
    """What a job prints, and its state once it has written that to a file."""
    found = []

    def scenario(trial):
        fill(trial.folder, files | {"out": files["in"]})
        found.append(trial.run(*arguments, "-i", "in").stdout)
        trial.run(*arguments, "-i", "out", "-o", "out")
        found.append((trial.folder / "out.layerspan").read_text())

    sweep.attempt(scenario, Fault())
    return found


class Commands(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.sweep = cls.enterClassContext(Sweep())
        cls.sweep.faults_of(same_lines(*GENERATE, "--json", stdin=TEXT))

    def test_file_jobs(self):
        result, finished = result_of(self.sweep, {"in": TEXT}, *GENERATE)
        first, second, _ = result.splitlines(keepends=True)
        unfinished = finished.replace('"finished": true,', '"finished":false,')
        marked = result.replace(first, "kept\n", 1)
        jobs = {
            "replacing": ({"in": TEXT, "out": "old"}, {"in": TEXT, "out": result}, RESUME[:4]),
            "fresh": ({"in": TEXT}, {"in": TEXT, "out": result}, RESUME),
            "resumed": (
                {"in": TEXT, "out.partial": "kept\n" + second[:1], "out.layerspan": unfinished},
                {"in": TEXT, "out": marked},
                RESUME,
            ),
            "extended": (
                {"in": TEXT * 2, "out": result, "out.layerspan": finished},
                {"in": TEXT * 2, "out": result * 2},
                RESUME,
            ),
            "in place": (
                {"out": TEXT, "out.original": "older"},
                {"out": result, "out.original": "older", "out.original-2": TEXT},
                ("-i", "out", "-o", "out"),
            ),
        }
        for name, (files, expected, options) in jobs.items():
            with self.subTest(name):
                self.sweep.run(name, file_job(files, expected, *GENERATE, *options))

    def test_json_lines_and_encodings(self):
        lines = '{"id": {"a key of some length": 1}, "text": "a text of some length \\u00e9"}\n'
        files = {"in.jsonl": lines, "out": "old"}
        arguments = ("-i", "in.jsonl", "-o", "out", "--encoding", "windows-1252")
        self.sweep.run("tokenize", writes_files(files, "tokenize", *MODEL, *arguments))
        self.sweep.run("whole", same_lines("tokenize", *MODEL, "--whole", stdin=TEXT))

    def test_plans(self):
        files = {"a.cfg": CONFIG, "part.cfg": "stages = 2;", "saved": "old", "out": "old"}
        model = ("plan", *MODEL, "-c", "a.cfg", "-o", "out")
        table = ("plan", "--costs", ROOT / "configs/costs/lstm-language-model.cfg")
        table += ("--devices", "t4,t4", "-o", "out")
        for name, arguments in {
            "plan": (*model, "--save", "saved", "--svg", "drawn"),
            "plan as JSON": (*model, "--json"),
            "device map": (*model, "--device-map"),
            "costs": table,
            "costs as JSON": (*table, "--json"),
            "map of costs": (*table, "--device-map"),
        }.items():
            with self.subTest(name):
                self.sweep.run(name, writes_files(files, *arguments))

    def test_bench_with_a_trace(self):
        def scenario(trial):
            fill(trial.folder, {"out": "{}"})
            options = ("--rounds", 1, "--json", "-o", "out", "--trace", "trace")
            done = trial.run("bench", *GENERATE[1:], *options, "one", "two")
            found = contents(trial.folder)
            report = json.loads(found["out"])
            assert (done.returncode and not report) or report["requests"] == 2, report
            assert done.returncode or (report["stages"] and json.loads(found["trace"]))

        self.sweep.run("bench", scenario)

    def test_doctor(self):
        def scenario(trial):
            command = [PROGRAM, "doctor", "--json", "--threads", "1", "--dtype", "f32"]
            done = subprocess.run(
                command,
                capture_output=True,
                text=True,
                env=trial.environment(),
                timeout=HANG_SECONDS,
            )
            findings = [json.loads(line) for line in done.stdout.splitlines()]
            failures = [finding["detail"] for finding in findings if not finding["passed"]]
            trial.check_ending(done.returncode, "\n".join([done.stderr, *failures]))
            assert done.returncode or (len(findings) == 3 and not failures), findings

        # Each run measures the rates anew, so only the thorough sweeps can afford every fault.
        faults = self.sweep.faults_of(scenario)
        self.sweep.run("doctor", scenario, faults[:: 1 if SWEEP in ("stacks", "all") else 12])

    def test_original_flags(self):
        """With nothing left to do no model is loaded, and the rest is `translate`."""
        job = ("-mi", FIXTURES / "nllb", "-sl", "en", "-tl", "fr", "-i", "out", "-o", "out")
        files = {}

        def finish(trial):
            fill(trial.folder, {"out": " one \n"})
            trial.run(*job, "--threads", 1)
            files.update(contents(trial.folder))

        def scenario(trial):
            fill(trial.folder, files)
            trial.run(*job, "--resume")
            assert contents(trial.folder) == files

        with (
            mock.patch("sweep.PROGRAM", PROGRAM.replace("layerspan-faulty", "nllb-batch-faulty")),
            Sweep() as sweep,
        ):
            self.sweep.attempt(finish, Fault())
            sweep.run("nllb-batch", scenario)


if __name__ == "__main__":
    unittest.main()
