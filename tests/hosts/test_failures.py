"""Ranks that differ are refused, and one that dies or is cut off ends the job by name."""

import os
import shutil
import signal
import unittest
from pathlib import Path

from launching import (
    CASE,
    FIXTURES,
    PROGRAM,
    SOURCES,
    TARGETS,
    TO_FRENCH,
    Job,
    RanksTest,
    ask_translation,
    is_alive,
    lines,
    read_reply,
    wait_until,
)

TRANSLATE = ("translate", *TO_FRENCH, "--stages", 2)
SHORT_DEADLINE = {"LAYERSPAN_LINK_DEADLINE_MS": "2000"}


class Mismatches(RanksTest):
    def assert_refused_pair(self, first, second, says, program=PROGRAM):
        ranks = ("-n", 1, PROGRAM, *first, ":", "-n", 1, program, *second)
        self.assertEqual(self.run_mpirun(*ranks, stdin="a\n", status=2), "")
        (message,) = self.messages()
        self.assertRegex(message, rf"^rank 1 \(\S+\).*{says}")

    def assert_model_refused(self, model, says):
        self.assert_refused_pair(TRANSLATE, (*TRANSLATE, "-m", model), says)

    def test_command_flags_and_config(self):
        self.assert_refused_pair(TRANSLATE, ("serve", *TRANSLATE[1:]), "its command")
        self.write("a.cfg", "decoding = { beams = 2; };")
        self.write("b.cfg", "decoding = { beams = 3; };")
        first = (*TRANSLATE, "-c", "a.cfg")
        self.assert_refused_pair(first, (*TRANSLATE, "-c", "b.cfg"), "config file, at --beams")
        self.assert_refused_pair(first, (*TRANSLATE, "-c", "absent.cfg"), "absent.cfg")

    def test_a_model_counts_by_its_contents(self):
        copy = self.copy_fixture("nllb")
        ranks = ("-n", 1, PROGRAM, *TRANSLATE, ":", "-n", 1, PROGRAM, *TRANSLATE, "-m", copy)
        self.assertEqual(self.run_mpirun(*ranks, stdin=lines(SOURCES[:1])), lines(TARGETS[:1]))
        self.assert_model_refused(self.copy_fixture("nllb", scale_embedding=False), "config.json")
        self.assert_model_refused(self.folder / "absent", "absent")

    def test_weights(self):
        path = self.copy_fixture("gpt2") / "model.safetensors"
        weights = bytearray(path.read_bytes())
        weights[-4] ^= 1
        path.write_bytes(weights)
        first, second = (("generate", "-m", model) for model in (FIXTURES / "gpt2", path.parent))
        self.assert_refused_pair(first, second, "its model's weights, at ")

    def copy_program(self):
        return Path(shutil.copy(PROGRAM, self.folder))

    def test_version(self):
        version = self.run_command("--version").split()[1].encode()
        other = self.copy_program()
        other.write_bytes(other.read_bytes().replace(version + b"\0", b"9" + version[1:] + b"\0"))
        shutil.copy(Path(PROGRAM).with_name("layerspan-mpi.so"), self.folder)
        self.assert_refused_pair(TRANSLATE, TRANSLATE, "runs layerspan 9", program=other)

    def test_a_build_without_mpi_refuses_to_run_twice(self):
        self.assertEqual(self.run_mpirun("-n", 2, self.copy_program(), *TRANSLATE, status=1), "")
        self.assertIn("several ranks need Open MPI", self.errors)


class Losses(RanksTest):
    def start_file_job(self, ranks, **variables):
        """Returns when three lines are done."""
        job = Job(self, ranks, *TRANSLATE, "-o", "out.txt", **variables)
        job.feed(lines(SOURCES[:3]))
        wait_until(lambda: self.partial.exists() and self.partial.read_text().count("\n") == 3)
        return job

    def assert_resumes(self):
        """A line that no model would give shows that finished work is kept."""
        self.partial.write_text(lines(["kept", *self.partial.read_text().splitlines()[1:]]))
        self.run_command(*TRANSLATE, "-i", "in.txt", "-o", "out.txt", "--resume", ranks=2)
        self.assertEqual(self.target.read_text(), lines(["kept", *TARGETS[1:]]))

    def start_stuck_request(self, ranks, stick, **variables):
        job = Job(self, ranks, "serve", *TO_FRENCH, "--stages", 2, "--port", 0, **variables)
        connection = job.connect()
        stick(job)
        ask_translation(connection, CASE["inputs"][0])
        return job, connection

    def assert_failed_by_name(self, connection):
        status, reply = read_reply(connection)
        self.assertEqual(status // 100, 5)
        self.assertRegex(reply["error"], r"rank 1 \(\S+\) has died or is cut off")

    def assert_a_kill_fails_waiting_clients(self, ranks):
        job, connection = self.start_stuck_request(
            ranks, lambda job: os.kill(job.pid(1), signal.SIGSTOP)
        )
        os.kill(job.pid(1), signal.SIGKILL)
        self.assert_failed_by_name(connection)
        self.assertNotEqual(job.wait(), 0)
        self.assertRegex(job.log, r"layerspan: rank 1 \(\S+\) has died")

    def test_a_killed_rank_fails_waiting_clients(self):
        self.assert_a_kill_fails_waiting_clients(2)

    def test_so_does_one_on_another_host(self):
        if not self.has_open_mpi_4():
            self.skipTest("Open MPI 5 aborts a process whose TCP peer hangs up")
        self.assert_a_kill_fails_waiting_clients(self.make_hosts(2))

    def test_a_file_job_resumes_after_a_killed_rank(self):
        job = self.start_file_job(2)
        os.kill(job.pid(1), signal.SIGKILL)
        job.feed(lines(SOURCES[3:]))
        self.assertNotEqual(job.wait(), 0)
        self.assertRegex(job.log, r"layerspan: .*rank 1 \(\S+\) has died")
        self.assert_resumes()

    def test_a_file_job_resumes_after_ctrl_c(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        job = self.start_file_job(2)
        job.process.send_signal(signal.SIGINT)
        self.assertNotEqual(job.wait(), 0)
        wait_until(lambda: not is_alive(job.pid(0)) and not is_alive(job.pid(1)))
        self.assertNotIn("has died", job.log)
        self.assert_resumes()

    def test_a_cut_link_fails_waiting_clients_and_ends_both_sides(self):
        hosts = self.make_hosts(2)
        job, connection = self.start_stuck_request(
            hosts, lambda _: hosts.set_link(1, up=False), **SHORT_DEADLINE
        )
        self.assert_failed_by_name(connection)
        wait_until(lambda: not is_alive(job.pid(0)) and not is_alive(job.pid(1)))
        job.wait_for_log(r"layerspan: rank 1 \(host1\) has died or is cut off")
        hosts.set_link(1, up=True)
        self.assertEqual(job.wait(), 1, job.log)

    def test_a_cut_link_ends_a_job_that_waits_for_input(self):
        hosts = self.make_hosts(2)
        job = self.start_file_job(hosts, **SHORT_DEADLINE)
        hosts.set_link(1, up=False)
        job.wait_for_log(r"layerspan: rank 1 \(host1\) has died or is cut off")
        hosts.set_link(1, up=True)
        self.assertEqual(job.wait(), 1, job.log)
        self.assert_resumes()

    def test_a_killed_rank_ends_training_by_name(self):
        data = self.write("text.txt", "sebu balu\n" * 200)
        course = ("--data", data, "--steps", 10**6, "--json", "--no-save", "--stages", 2)
        job = Job(self, 2, "finetune", "-m", FIXTURES / "gpt2", *course)
        job.wait_for_log('"loss"')
        os.kill(job.pid(1), signal.SIGKILL)
        self.assertNotEqual(job.wait(), 0)
        self.assertRegex(job.log, r"layerspan: .*rank 1 \(\S+\) has died")


if __name__ == "__main__":
    unittest.main()
