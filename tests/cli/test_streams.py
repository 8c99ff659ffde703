"""Standard streams that are closed, full or endless, and terminals."""

import os
import resource
import signal
import unittest

from texts import GENERATE, SOURCES, TARGETS, TRANSLATE, JobTest, lines

TOKENIZE = ("tokenize", *GENERATE[1:3])
PLAN = ("plan", *GENERATE[1:3], "--devices", "t4")


class Streams(JobTest):
    def assert_ends(self, process, status, says):
        self.assertRegex(process.stderr.read().decode(), says)
        self.assertEqual(process.wait(), status)

    def test_messages_stay_out_of_files_when_all_are_closed(self):
        self.source.write_bytes(b"\xff\n" + lines(SOURCES).encode())
        command = (*TRANSLATE, "-i", "in.txt", "-o", "out.txt")
        self.assertEqual(self.start(*command, preexec_fn=lambda: os.closerange(0, 3)).wait(), 2)
        self.assertEqual(self.target.read_text(), lines(["", *TARGETS]))

    def test_a_closed_one_is_not_taken_for_an_empty_one(self):
        self.target.write_text("earlier work")
        process = self.start(*TRANSLATE, "-o", "out.txt", preexec_fn=lambda: os.close(0))
        self.assert_ends(process, 1, "cannot read standard input: Bad file descriptor")
        self.assertEqual(self.target.read_text(), "earlier work")
        process = self.start(*TRANSLATE, "-i", "in.txt", preexec_fn=lambda: os.close(1))
        self.assert_ends(process, 1, "cannot write standard output: Bad file descriptor")

    def test_a_full_one(self):
        bench = ("bench", *GENERATE[1:], "--requests", 1, "--rounds", 1)
        for command in ((*GENERATE, "a"), (*TOKENIZE, "a"), PLAN, bench, ["-h"], ["plan", "-h"]):
            with self.subTest(command[0]), open("/dev/full", "wb") as full:
                says = r"\Alayerspan: cannot write standard output: No space.*\n\Z"
                self.assert_ends(self.start(*command, stdout=full), 1, says)

    def test_a_pipe_whose_reader_has_gone(self):
        process = self.start(*TRANSLATE)
        process.stdout.close()
        process.stdin.write(lines(SOURCES).encode())
        self.assert_ends(process, -signal.SIGPIPE, r"\A\Z")

    def test_a_limit_on_file_size_leaves_the_old_file_and_no_other(self):
        self.target.write_text("earlier work")
        before = self.files()
        for command in (PLAN, (*TOKENIZE, "-i", "in.txt")):
            process = self.start(
                *command,
                *("-o", "out.txt"),
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)),
            )
            self.assert_ends(process, 1, "cannot write out.txt: File too large")
            self.assertEqual(self.files(), before)

    def test_json_lines_that_end_in_carriage_returns(self):
        self.run_command(*TOKENIZE, "--jsonl", stdin='"a"\r"b"\r', status=2)
        self.assertIn("line 1: it holds a carriage return", self.errors)

    def test_a_whole_text_without_end(self):
        self.run_command(*TOKENIZE, "--whole", "-i", "/dev/zero", status=2)
        self.assertIn("limit of 1 MiB", self.errors)

    def test_control_characters_do_not_reach_a_terminal(self):
        self.assert_refused(*TOKENIZE, "-i", "\x1b[2J\x9b\n", says=r"cannot read \?\[2J\?\?\?:")
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        line = '{"id": "\x9b2J", "text": "a"}'
        self.assertEqual(self.start(*TOKENIZE, "--jsonl", line, stdout=terminal).wait(), 0)
        self.assertRegex(os.read(screen, 4096), rb'^{"id": "\?\?2J"')
        self.assertIn("\x9b2J", self.run_command(*TOKENIZE, "--jsonl", line))


if __name__ == "__main__":
    unittest.main()
