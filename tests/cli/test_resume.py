"""A file job that is stopped loses nothing, and carries on."""

import json
import os
import random
import re
import resource
import shutil
import signal
import unittest
from pathlib import Path

from harness import FIXTURES
from texts import GENERATE, SOURCES, TARGETS, TRANSLATE, JobTest, lines, wait_until

FILES = ("-i", "in.txt", "-o", "out.txt")
RESUME = (*TRANSLATE, *FILES, "--resume")
STORED = Path(__file__).with_name("job_state_1.json")


class Stops(JobTest):
    def mark_first_line(self):
        """A line that no model would give shows whether finished work is redone."""
        _, *rest = self.partial.read_bytes().splitlines(keepends=True)
        self.partial.write_bytes(b"".join([b"kept\n", *rest]))
        return lines(["kept", *TARGETS[1:]])

    def test_each_signal_leaves_the_old_output_and_work_to_resume(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            with self.subTest(number.name):
                self.target.write_text("earlier work")
                # A shell's background job inherits an ignored SIGINT.
                signal.signal(signal.SIGINT, signal.default_int_handler)
                process = self.start_unfinished(*TRANSLATE, given=lines(SOURCES[:3]).encode())
                process.send_signal(number)
                self.assertEqual(process.wait(), -number)
                self.assertEqual(b"--resume" in process.stderr.read(), number != signal.SIGKILL)
                self.assertEqual(self.target.read_text(), "earlier work")
                expected = self.mark_first_line()
                self.run_command(*RESUME, "--devices", "cpu,cpu", "--stages", 2, "--threads", 2)
                self.assertEqual(self.target.read_text(), expected)
                self.assertFalse(self.partial.exists())

    def test_a_stop_before_any_result_leaves_nothing(self):
        process = self.start(*TRANSLATE, "-o", "out.txt")
        wait_until(self.partial.exists)
        process.terminate()
        process.wait()
        self.assertEqual(set(self.files()), {"in.txt"})

    def test_kills_in_mid_flight_change_no_sample(self):
        self.source.write_text(lines(["sebu", "", "balu"] * 500))
        sample = (*GENERATE, "--temperature", 1.5, "--seed", 7, "--devices", "cpu=3MiB")
        unbroken = self.run_command(*sample, "-i", "in.txt").encode()
        self.assertGreater(len(set(unbroken.splitlines())), 500)
        for count in sorted(random.Random(1).sample(range(1, 1400), 6)):
            process = self.start(*sample, "-o", "out.txt", "--resume")
            process.stdin.write(self.source.read_bytes())
            self.wait_for_lines(count)
            process.kill()
            process.wait()
            self.assertTrue(unbroken.startswith(self.partial.read_bytes()))
        self.run_command(*sample, *FILES, "--resume")
        self.assertEqual(self.target.read_bytes(), unbroken)

    def test_a_full_disk(self):
        self.source.write_text(lines(SOURCES * 20))
        self.target.write_text("earlier work")
        expected = lines(TARGETS * 20).encode()
        for limit in (100, 1000, 1001, len(expected) - 1):
            process = self.start(
                *RESUME,
                preexec_fn=lambda n=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n)),
            )
            errors = process.stderr.read().decode()
            self.assertEqual(process.wait(), 1, errors)
            self.assertEqual(errors.count("cannot write out.txt: File too large"), 1, errors)
            self.assertEqual(self.target.read_text(), "earlier work")
            if limit == 100:  # not even the state fits
                self.assertEqual(set(self.files()), {"in.txt", "out.txt"})
            else:
                self.assertEqual(self.partial.read_bytes(), expected[:limit])
                self.assertIn("--resume", errors)
        self.run_command(*RESUME)
        self.assertIn("resuming after line 159", self.errors)
        self.assertEqual(self.target.read_bytes(), expected)

    def test_what_a_power_cut_leaves_with_a_pipe_as_input(self):
        first = len(lines(TARGETS[:2]).encode())
        damages = {
            "lost": lambda data: data[: first + 5],
            "zeroed": lambda data: data[: first + 5] + bytes(9) + data[first + 14 :],
            "ahead of the state": lambda data: data + b"unchecked\n",
        }
        for name, damage in damages.items():
            with self.subTest(name):
                self.leave_unfinished(*TRANSLATE, count=6)
                self.partial.write_bytes(damage(self.partial.read_bytes()))
                expected = self.mark_first_line()
                self.run_command(*TRANSLATE, "-o", "out.txt", "--resume", stdin=lines(SOURCES))
                self.assertEqual(self.target.read_text(), expected)

    def test_a_bad_line_before_the_stop_decides_the_status(self):
        self.source.write_bytes(b"\xff\n" + lines(SOURCES).encode())
        self.leave_unfinished(*TRANSLATE)
        for _ in ("unfinished", "finished"):
            self.run_command(*RESUME, status=2)
            self.assertIn("line 1: ", self.errors)
            self.assertEqual(self.target.read_text(), lines(["", *TARGETS]))

    def test_a_state_file_of_version_1(self):
        """Its digest is FNV-1a of `one`, `two` and `three`; the model's is this fixture's."""
        self.leave_unfinished(*TRANSLATE)
        model = json.loads(self.state.read_text())["settings"]["model"]
        self.state.write_text(STORED.read_text().replace("folder 0123456789abcdef", model))
        self.partial.write_text("un\n\ntrois\n")
        self.source.write_text(lines(["one", "two", "three", SOURCES[0]]))
        self.run_command(*RESUME, status=2)
        self.assertIn("line 2: ", self.errors)
        self.assertEqual(self.target.read_text(), lines(["un", "", "trois", TARGETS[0]]))


class Refusals(JobTest):
    def assert_untouched(self, *arguments, says, **options):
        before = self.files()
        self.assert_refused(*arguments, says=says, **options)
        self.assertEqual(self.files(), before)

    def test_other_settings(self):
        self.leave_unfinished(*TRANSLATE, "--length-penalty", 1)
        same = (*RESUME, "--length-penalty", "1.0")
        self.assert_untouched(*RESUME, says="started with --length-penalty 1; .* remove")
        self.assert_untouched(*same, "--to", "deu_Latn", says="with --to fra_Latn, not deu_Latn")
        self.assert_untouched(*same, "--beams", 2, says="without --beams")
        self.assert_untouched(*same, "--json", says="without --json")
        retrained = self.copy_fixture("nllb")
        shutil.copy(Path(TRANSLATE[2]) / "config.json", retrained)
        moved = shutil.copytree(retrained, self.folder / "moved")
        with max(retrained.glob("*model*.bin")).open("r+b") as weights:
            weights.seek(-4, os.SEEK_END)
            weights.write(bytes(4))
        self.assert_untouched(*same, "-m", retrained, says="another model")
        self.run_command(*same, "-m", moved)
        self.assertEqual(self.target.read_text(), lines(TARGETS))

    def test_a_system_prompt_of_any_length_is_known_but_not_stored(self):
        prompt = "secret" + " " * 9000
        chat = ("generate", "-m", FIXTURES / "qwen2", "--threads", 1, "--system", prompt)
        self.target.write_text("")
        command = (*chat, "-i", "out.txt", "-o", "out.txt", "--resume")
        self.run_command(*command)
        stored = self.state.read_text()
        self.assertNotIn("secret", stored)
        self.assert_untouched(*command, "--system", "other", says="with another --system")
        self.run_command(*command)
        self.state.write_text(re.sub(r"text \w{16}", "as it was given", stored))
        self.run_command(*command, "--system", "as it was given")
        self.assertIn("already complete", self.errors)

    def test_other_input(self):
        self.leave_unfinished(*TRANSLATE)
        joined = [SOURCES[0] + SOURCES[1][0], SOURCES[1][1:], *SOURCES[2:]]
        for changed in (SOURCES[1:], SOURCES[:2], joined):
            self.source.write_text(lines(changed))
            self.assert_untouched(*RESUME, says="input has changed within its first 3 lines")
            self.assert_untouched(*RESUME, "-i", "-", stdin=lines(changed), says="has changed")
        self.source.write_text("\r\n".join(SOURCES[:3] * 2), encoding="utf-16")
        self.run_command(*RESUME)
        self.assertEqual(self.target.read_text(), lines(TARGETS[:3] * 2))

    def test_unfinished_work_is_not_overwritten(self):
        self.leave_unfinished(*TRANSLATE)
        self.assert_untouched(*TRANSLATE, *FILES, says="out.txt.partial holds .* add --resume")
        self.partial.unlink()
        self.run_command(*TRANSLATE, *FILES)
        self.assertEqual(set(self.files()), {"in.txt", "out.txt"})

    def test_files_that_are_not_a_jobs(self):
        self.partial.write_text("notes\n")
        self.assert_untouched(*RESUME, says="out.txt.partial is in the way")
        self.state.write_text("notes\n")
        self.assert_untouched(*RESUME, says="does not hold a job's state")
        self.state.write_text(STORED.read_text().replace('"version": 1', '"version": 2'))
        self.assert_untouched(*RESUME, says="version 2, .* upgrade")

    def test_a_second_process(self):
        process = self.start_unfinished(*TRANSLATE, given=lines(SOURCES).encode())
        self.assert_untouched(*RESUME, says="another job is writing out.txt")
        process.stdin.close()
        self.assertEqual(process.wait(), 0)
        self.assertEqual(self.target.read_text(), lines(TARGETS))

    def test_no_output_file(self):
        self.assert_untouched(*TRANSLATE, "-i", "in.txt", "--resume", says="needs .* -o")

    def test_a_finished_job_is_left_alone_or_extended(self):
        self.target.write_text("unrelated")
        self.run_command(*RESUME)
        inode = self.target.stat().st_ino
        self.run_command(*RESUME)
        self.assertIn("already complete", self.errors)
        self.assertEqual(self.target.stat().st_ino, inode)
        self.assert_untouched(*RESUME, "--to", "deu_Latn", says="finished with .* leave out --res")
        self.source.write_text(lines(SOURCES + SOURCES[:2]))
        self.run_command(*RESUME)
        self.assertIn(f"resuming after line {len(SOURCES)}", self.errors)
        self.assertEqual(self.target.read_text(), lines(TARGETS + TARGETS[:2]))
        self.target.write_text("corrected")
        self.assert_untouched(*RESUME, says="changed since its job finished")


class InPlace(JobTest):
    COMMAND = (*TRANSLATE, "-i", "out.txt", "-o", "./out.txt")

    def test_the_input_is_kept_beside_the_result(self):
        original = b"caf\xe9\n" + lines(SOURCES).encode()
        self.target.write_bytes(original)
        (self.folder / "out.txt.original").write_text("older")
        self.run_command(*self.COMMAND, status=2)
        self.assertRegex(self.errors, "kept as .*out.txt.original-2")
        files = self.files()
        self.assertEqual(files["out.txt"].decode(), lines(["", *TARGETS]))
        self.assertEqual(files["out.txt.original"], b"older")
        self.assertEqual(files["out.txt.original-2"], original)

    def test_resuming_never_translates_the_translation(self):
        self.target.write_text(lines(SOURCES))
        self.leave_unfinished(*TRANSLATE)
        self.run_command(*self.COMMAND, "--resume")
        self.assertEqual(self.target.read_text(), lines(TARGETS))
        self.target.unlink()  # saved again by an editor, as a new file
        self.target.write_text(lines(TARGETS))
        files = self.files()
        self.run_command(*self.COMMAND, "--resume")
        self.assertIn("already complete", self.errors)
        self.assertEqual(self.files(), files)

    def test_redirection_onto_the_input_is_refused(self):
        with self.source.open("ab") as appended:
            process = self.start(*TRANSLATE, "-i", "in.txt", stdout=appended)
        self.assertIn(b"is also the input", process.stderr.read())
        self.assertEqual(process.wait(), 2)
        tokenize = ("tokenize", *GENERATE[1:3], "-i", "in.txt", "-o", "in.txt")
        self.assert_refused(*tokenize, says="also the input")
        self.assertEqual(self.source.read_text(), lines(SOURCES))


if __name__ == "__main__":
    unittest.main()
