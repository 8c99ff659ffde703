"""Every call fails in turn among replicas, stages and threads, and in tracing and checking."""

import json
import subprocess
import unittest

from sweep import FIXTURES, HANG_SECONDS, PROGRAM, SWEEP, Sweep, Trial, same_lines

TEXT = "one two. three four five.\nsix\nseven\n"
GENERATE = ("generate", "-m", FIXTURES / "gpt2", "--max-new-tokens", 4)
REPLICA = "cpu[decoder.0-1],cpu[decoder.2-3 head]"
REPLICAS = ("--devices", f"{REPLICA},{REPLICA}", "--threads", 8)


class Engine(unittest.TestCase):
    def test_traced_replicas_and_the_doctor(self):
        plain = same_lines(*GENERATE, "--threads", 1, stdin=TEXT)
        clean = []

        def replicas(trial: Trial):
            trace = trial.folder / "trace.json"
            trace.write_text("[]")
            done = trial.run(*GENERATE, *REPLICAS, "--trace", trace, stdin=TEXT)
            clean[:] = clean or done.stdout.splitlines()
            lines = done.stdout.splitlines()
            self.assertEqual(lines, clean[: len(lines)] if done.returncode else clean)
            self.assertNotRegex(done.stderr, "is lost.*memory")
            if "is incomplete" not in done.stderr:
                events = json.loads(trace.read_text())
                self.assertTrue(done.returncode or {event["pid"] for event in events} == {1, 2})

        def doctor(trial: Trial):
            command = [PROGRAM, "doctor", "--dtype", "f32", "--threads", "1"]
            done = subprocess.run(
                command,
                capture_output=True,
                text=True,
                env=trial.environment(),
                timeout=HANG_SECONDS,
            )
            self.assertTrue(trial.fault.cause or not done.returncode, done.stdout)
            trial.check_ending(done.returncode, done.stdout + done.stderr)
            if not done.returncode:
                self.assertEqual([line[:2] for line in done.stdout.splitlines()], ["ok"] * 3)

        with Sweep() as sweep:
            sweep.faults_of(plain)
            sweep.run("replicas", replicas)
            # Most are the buffers of kernel checks, which are alike and slow.
            sweep.run("doctor", doctor, sweep.faults_of(doctor)[:: 4 if SWEEP == "sites" else 1])


if __name__ == "__main__":
    unittest.main()
