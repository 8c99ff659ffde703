"""Runs the command under mpirun: in a private network if the machine allows, else on loopback."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/cli"), str(ROOT / "bench")]

from harness import FIXTURES, PROGRAM, TO_FRENCH, default_case  # noqa: E402
from namespaces import MPI_SETTINGS, Hosts, enter_private_network  # noqa: E402
from texts import SOURCES, TARGETS, lines, wait_until  # noqa: E402
from tuning import PAIRS, TuningTest, pair_lines  # noqa: E402

__all__ = ["FIXTURES", "SOURCES", "TARGETS", "TO_FRENCH", "lines"]
NO_NAMESPACES = enter_private_network()
PATIENCE_SECONDS = 120
CASE = default_case("nllb")


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class RanksTest(TuningTest):
    """`run_command` runs one process, unless it is given `ranks`: a number, or Hosts."""

    environment = MPI_SETTINGS | {"CUDA_VISIBLE_DEVICES": ""}

    def launcher(self, ranks):
        return ranks.mpirun() if isinstance(ranks, Hosts) else ["mpirun", "-n", str(ranks)]

    def run_command(self, *arguments, ranks=None, **options):
        if not ranks:
            return super().run_command(*arguments, **options)
        return self.run_mpirun(*self.launcher(ranks)[1:], PROGRAM, *arguments, **options)

    def run_mpirun(self, *arguments, **options):
        self.program = "mpirun"
        try:
            return super().run_command(
                *arguments, OMPI_MCA_odls_base_sigkill_timeout="0", **options
            )
        finally:
            self.program = PROGRAM

    def has_open_mpi_4(self):
        return "Open MPI) 4." in self.run_mpirun("--version")

    def messages(self):
        """Without mpirun's own."""
        return re.findall(r"^layerspan: (.*)", self.errors, re.MULTILINE)

    def make_hosts(self, count):
        if NO_NAMESPACES:
            raise unittest.SkipTest(NO_NAMESPACES)
        hosts = Hosts(count, self.folder)
        self.addCleanup(hosts.close)
        return hosts

    def assert_tokens(self, family, *flags, count=None, **options):
        """Are those of Transformers, for texts that come through standard input."""
        case = default_case(family)
        command = "translate" if "--to" in case["args"] else "generate"
        arguments = (command, "-m", FIXTURES / family, "--raw", *case["args"], *flags)
        text = "".join(line + "\n" for line in case["inputs"][:count])
        results = self.run_json(*arguments, "--dtype", "f32", stdin=text, **options)
        expected = [result["tokens"] for result in case["results"][:count]]
        self.assertEqual([result["tokens"] for result in results], expected)

    def train(self, *flags, steps=3, pairs=6, **options):
        """The losses."""
        data = self.write("pairs.jsonl", pair_lines(PAIRS[:pairs]))
        course = ("--data", data, "--steps", steps, "--batch", pairs, "--hold-out", 0, "--seed", 1)
        results = self.run_json("finetune", *course, "--dtype", "f32", *flags, **options)
        self.assertEqual(len(results), steps)
        return [result["loss"] for result in results]

    def assert_close(self, ours, theirs):
        for a, b in zip(ours, theirs, strict=True):
            self.assertAlmostEqual(a, b, delta=1e-4 * abs(b))


class Job:
    """A command under mpirun that is still running. Each rank leaves its process id in a file."""

    def __init__(self, test, ranks, *arguments, launcher_flags=(), **variables):
        self.folder = test.folder
        # mpirun 4.1 reads freed memory when a rank hangs up, so only the ranks' is overwritten.
        perturbed = f"MALLOC_PERTURB_={os.environ.get('MALLOC_PERTURB_', 0)}"
        note_pid = f'echo $$ >pid$OMPI_COMM_WORLD_RANK; {perturbed} exec "$@"'
        command = [*test.launcher(ranks), *launcher_flags, "sh", "-c", note_pid, "-", PROGRAM]
        command += map(str, arguments)
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                **test.process_options(**variables, MALLOC_PERTURB_="0"),
            )
        test.addCleanup(self.close)

    def close(self):
        self.process.stdin.close()
        for path in self.folder.glob("pid*"):
            if self.process.poll() is None and is_alive(pid := int(path.read_text())):
                os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def pid(self, rank):
        return int((self.folder / f"pid{rank}").read_text())

    def wait(self):
        return self.process.wait(PATIENCE_SECONDS)

    def wait_for_log(self, pattern):
        wait_until(lambda: self.process.poll() is not None or re.search(pattern, self.log))
        found = re.search(pattern, self.log)
        assert found, self.log
        return found

    def feed(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def connect(self):
        """To a server, once it is ready."""
        port = int(self.wait_for_log(r"listening on http://127.0.0.1:(\d+)")[1])
        self.wait_for_log("ready")
        return http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)


def ask_translation(connection, text):
    body = json.dumps({"source": text, "src_lang": "eng_Latn", "tgt_lang": "fra_Latn"})
    connection.request("POST", "/translate", body, {"Content-Type": "application/json"})


def read_reply(connection):
    response = connection.getresponse()
    reply = response.status, json.loads(response.read())
    connection.close()
    return reply
