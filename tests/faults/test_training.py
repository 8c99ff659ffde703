"""Every allocation and file operation of `finetune` fails in turn, and nothing saved is lost."""

import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from sweep import FIXTURES, PROGRAM, Fault, Sweep, same_lines

CHECKPOINT = "training.checkpoint"
PAIRS = {"dolu sadu": "joja", "sebu": "caju colu", "huha": "joja caju"}
TURNS = [{"role": "user", "content": "dolu"}, {"role": "assistant", "content": "sadu"}]
DATA = {
    "a.en": "\n".join(PAIRS),
    "a.fr": "\n".join(PAIRS.values()),
    "mixed/a.jsonl": json.dumps({"messages": TURNS}) + '\n{"text": "sebu huha"}\n',
    "mixed/b/c.tsv": 'prompt\tcompletion\ndolu\t"sa""du"\n',
    "mixed/d.txt": "dolu sadu\nsebu\n",
    "mixed/held.txt": "huha dolu\n",
}
ALIGNED = ("--data=a.en", "--target-data=a.fr")
# With the plan given, the bytes do not depend on measured rates.
ROUTINE = ("--batch=2", "--schedule=constant", "--lr=1e-3", "--threads=1", "--json")
ROUTINE += ("--recompute=none", "--micro-batch-tokens=16")


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*") if path.is_file()}


def write_data(trial):
    for name, text in DATA.items():
        (trial.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (trial.folder / name).write_text(text)


def finetune(trial, *arguments, **options):
    """Returns the run and its steps."""
    write_data(trial)
    done = trial.run("finetune", *ROUTINE, *arguments, **options)
    return done, [json.loads(line) | {"seconds": 0} for line in done.stdout.splitlines()]


def same_steps(*arguments):
    clean = []

    def scenario(trial):
        done, steps = finetune(trial, *arguments, "--no-save")
        if not trial.fault.cause:
            clean[:] = steps
        expected = clean[: len(steps)] if done.returncode else clean
        if done.returncode and steps:  # a step is reported even if its validation has failed
            steps[-1].setdefault("validation_loss", expected[-1]["validation_loss"])
        assert clean and steps == expected, steps

    return scenario


def same_files(*arguments, start=None, mine=None):
    """Each file is whole, as before or as in the end, and --resume ends as an unbroken run does.

    The output folder begins as a copy of `start`, with the user's files `mine` put in it."""
    command = (*arguments, "--resume", "-o", "out")
    final = {}

    def scenario(trial):
        out = trial.folder / "out"
        if start:
            shutil.copytree(start, out)
        for name, contents in (mine or {}).items():
            (out / name).write_bytes(contents)
        before, private = files_in(out), files_in(out / ".layerspan")
        done, _ = finetune(trial, *command)
        if not trial.fault.cause:
            final.update(files_in(out))
        if done.returncode:
            left = files_in(out)
            assert before.keys() <= left.keys(), left.keys()
            for name, contents in left.items():
                assert contents in (before.get(name), final.get(name)), f"{name} is damaged"
            if left.keys() & {"config.json", "adapter_config.json"} - before.keys():
                assert left == final, "the config came before the rest"
            if left == before and files_in(out / ".layerspan") == private:
                return
            finetune(trial, *command, with_fault=False)
        found = files_in(out)
        assert CHECKPOINT in final and all(found.get(name) == final[name] for name in final)
        # A file that was set aside just before a failure is set aside again.
        assert all(found[name] in (mine or {}).values() for name in found.keys() - final.keys())
        assert set((mine or {}).values()) <= set(found.values()), "the user's file is lost"

    return scenario


def refused(*arguments, start):
    """No fault turns the refusal of a folder into a write."""

    def scenario(trial):
        out = shutil.copytree(start, trial.folder / "out")
        before = files_in(out)
        write_data(trial)
        done = subprocess.run(
            [PROGRAM, "finetune", *map(str, arguments), "-o", "out"],
            capture_output=True,
            text=True,
            cwd=trial.folder,
            env=trial.environment(),
        )
        assert done.returncode and files_in(out) == before, done.stderr
        if not re.search("name (a new|another)", done.stderr) or "Sanitizer" in done.stderr:
            assert trial.fault.cause, done.stderr
            trial.check_ending(done.returncode, done.stderr)

    return scenario


def small_model(folder):
    shutil.copytree(FIXTURES / "t5", folder, ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((folder / "config.json").read_text())
    config |= {"num_layers": 1, "num_decoder_layers": 1, "d_model": 16, "d_ff": 16, "num_heads": 1}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


class Training(unittest.TestCase):
    def test_data_steps_and_saving(self):
        adapter = ("-m", FIXTURES / "gpt2", "--lora=1", *ALIGNED, "--validation=a.en")
        with Sweep() as sweep, tempfile.TemporaryDirectory() as kept:
            earlier, foreign = Path(kept, "earlier"), Path(kept, "foreign")
            foreign.mkdir()
            full = ("-m", small_model(Path(kept, "model")), "--random-weights", *ALIGNED)
            (foreign / "notes").write_text("mine")

            def keep_a_run(trial):
                finetune(trial, *full, "--steps=1", "-o", earlier, "--resume")

            for family in ("gpt2", "t5", "qwen2"):
                loading = ("generate", "-m", FIXTURES / family, "--max-new-tokens=1", "--threads=1")
                sweep.faults_of(same_lines(*loading, stdin="dolu"))
            sweep.attempt(keep_a_run, Fault())
            folder = ("-m", FIXTURES / "qwen2", "--data=mixed", "--validation=mixed/held.txt")
            four = ("--devices=cpu,cpu,cpu,cpu", "--stages=2", "--replicas=2", "--threads=4")
            watched = ("--steps=1", "--hold-out=0.3", "--samples=1")
            scenarios = {
                "an earlier run": refused(*full, start=earlier),
                "another's folder": refused(*full, start=foreign),
                "a folder of data": same_steps(*folder, "--steps=1", "--lora=1"),
                "stages and replicas": same_steps(*full, *four, *watched),
                "a longer run": same_files(
                    *full, "--steps=2", start=earlier, mine={"config.json": b"{}"}
                ),
                "a new adapter": same_files(*adapter, "--steps=1"),
            }
            for name, scenario in scenarios.items():
                with self.subTest(name):
                    sweep.run(name, scenario)


if __name__ == "__main__":
    unittest.main()
