"""How text gets in and out."""

import json
import os
import unittest

from harness import FIXTURES, TO_FRENCH, CommandTest, default_case
from texts import CASE, GENERATE, SOURCES, TARGETS, TRANSLATE, JobTest, lines


class Text(JobTest):
    def test_many_lines_keep_their_order_in_a_small_cache(self):
        placement = ("--devices", "cpu=3MiB,cpu=3MiB", "--stages", 2)
        output = self.run_command(*TRANSLATE, *placement, stdin=lines(SOURCES * 60))
        self.assertEqual(output, lines(TARGETS * 60))

    def test_arguments_and_json(self):
        results = self.run_json(*TRANSLATE, *SOURCES[:2])
        for result, expected in zip(results, CASE["results"][:2], strict=True):
            self.assertEqual(set(result), {"text", "tokens", "score", "finish", "warnings"})
            for key in ("text", "tokens", "finish"):
                self.assertEqual(result[key], expected[key])

    def test_files_as_windows_saves_them(self):
        saved = "\ufeff" + "\r\n".join(SOURCES)
        self.assertEqual(self.run_command(*TRANSLATE, stdin=saved), lines(TARGETS))
        whole = ("tokenize", "-m", FIXTURES / "gpt2", "--whole")
        self.assertEqual(
            self.run_command(*whole, stdin="\ufeffa\r\nb\r\n"), self.run_command(*whole, "a\nb")
        )

    def test_invisible_characters_change_nothing_or_are_named(self):
        padded = lines(source + " \u00a0\t" for source in SOURCES)
        self.assertEqual(
            self.run_command(*TRANSLATE, stdin=padded),
            lines(target + " \u00a0\t" for target in TARGETS),
        )
        self.assertEqual(self.run_command(*TRANSLATE, stdin="\r".join(SOURCES[:2]), status=2), "\n")
        self.assertIn("line 1: it holds a carriage return", self.errors)

    def test_blank_lines_pass_through_unless_raw(self):
        self.assertEqual(self.run_command(*TRANSLATE, stdin="\n \u00a0\n"), "\n \u00a0\n")
        (result,) = self.run_json(*TRANSLATE, "--raw", stdin="\n")
        self.assertTrue(result["tokens"])

    def test_a_bad_line_keeps_its_place(self):
        bad = [b"\xff\xfe", b"a\0b", b"x" * 2_000_000, b"x" * 5_000_000]
        stdin = b"\n".join([SOURCES[0].encode(), *bad, SOURCES[1].encode()])
        output = self.run_command(*TRANSLATE, stdin=stdin, status=2)
        self.assertEqual(output, lines([TARGETS[0], "", "", "", "", TARGETS[1]]))
        causes = ["2: .*UTF-8", "3: .*NUL", "4: .*limit of 1.0 MiB", "5: .*limit of 1 MiB"]
        for message, cause in zip(self.errors.splitlines(), causes, strict=True):
            self.assertRegex(message, "line " + cause)

    def test_a_cut_translation_is_flagged(self):
        arguments = ("translate", *TO_FRENCH, "--max-new-tokens", 2, SOURCES[0])
        (result,) = self.run_json(*arguments)
        self.assertEqual((result["finish"], len(result["warnings"])), ("length", 1))
        self.run_command(*arguments)
        self.assertRegex(self.errors, "text 1: warning: .*cut at the length limit")

    def test_a_pipe_gets_each_result_before_the_next_line(self):
        process = self.start(*TRANSLATE)
        for source, target in zip(SOURCES[:3], TARGETS[:3], strict=True):
            process.stdin.write(f"{source}\n".encode())
            self.assertEqual(process.stdout.readline().decode(), target + "\n")

    def test_a_pipe_gets_results_while_a_line_is_half_sent(self):
        process = self.start(*TRANSLATE)
        process.stdin.write((lines(SOURCES) + "dolu").encode())
        for target in TARGETS:
            self.assertEqual(process.stdout.readline().decode(), target + "\n")

    def test_a_document_keeps_its_layout(self):
        layout = "\n{}\n\n  {}\n{}\n\n"
        output = self.run_command(*TRANSLATE, "--whole", stdin=layout.format(*SOURCES))
        self.assertEqual(output, layout.format(*TARGETS))
        output = self.run_command(*TRANSLATE, "\n".join(SOURCES[:2]))
        self.assertEqual(output, lines(TARGETS[:2]))

    def test_lines_that_overtake_a_slow_one_keep_their_order(self):
        def arrange(texts):
            slow, quick = texts[3], texts[2]
            return lines(([slow] + [quick, ""] * 1000 + [" "] * 20_000) * 3)

        case = default_case("gpt2")
        output = self.run_command(*GENERATE, "--devices", "cpu=3MiB", stdin=arrange(case["inputs"]))
        self.assertTrue(output == arrange([result["text"] for result in case["results"]]))

    def test_tokenize_needs_no_weights(self):
        model = self.copy_fixture("bart")
        (model / "model.safetensors").unlink()
        case = json.loads((model / "expected.json").read_text())["tokenize"][0]
        output = self.run_command("tokenize", "-m", model, "--", case["text"])
        self.assertEqual(output, " ".join(map(str, case["ids"])) + "\n")

    def test_a_seed_fixes_samples_whatever_the_placement(self):
        def sample(*arguments):
            command = ("generate", "-m", FIXTURES / "gpt2", "--temperature", 1.5, *arguments)
            return [result["tokens"] for result in self.run_json(*command, stdin="the\n" * 20)]

        first = sample("--seed", 7)
        self.assertGreater(len(set(map(tuple, first))), 10)
        self.assertEqual(first, sample("--seed", 7, "--devices", "cpu,cpu", "--stages", 3))
        self.assertNotEqual(first, sample("--seed", 8))
        self.assertNotEqual(sample(), sample())
        self.assertEqual(sample("--top-k", 1), sample("--temperature", 0))


class Files(JobTest):
    def setUp(self):
        super().setUp()
        self.target.write_text("earlier work")

    def test_the_output_replaces_a_file_and_keeps_its_mode_and_links(self):
        self.target.chmod(0o600)
        (self.folder / "link.txt").symlink_to(self.target)
        self.run_command(*TRANSLATE, "-i", "in.txt", "-o", "link.txt")
        self.assertEqual(self.target.read_text(), lines(TARGETS))
        self.assertEqual(self.target.stat().st_mode & 0o777, 0o600)
        self.assertEqual(len(list(self.folder.iterdir())), 3)

    def test_it_keeps_its_group(self):
        groups = {1} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
        if not groups:
            self.skipTest("this user has one group")
        os.chown(self.target, -1, min(groups))
        self.target.chmod(0o640)
        self.run_command(*TRANSLATE, "-i", "in.txt", "-o", "out.txt")
        status = self.target.stat()
        self.assertEqual((status.st_gid, status.st_mode & 0o777), (min(groups), 0o640))

    def test_a_run_without_results_leaves_the_output_alone(self):
        self.assert_refused(*GENERATE, "-o", "out.txt", "word " * 500, says="positions")
        self.run_command(*TRANSLATE, "-o", "out.txt", stdin=b"\xe9\n\xe9\n", status=2)
        self.assertIn("out.txt is left as it was", self.errors)
        self.assert_refused(*TRANSLATE, "-i", "absent.txt", "-o", "out.txt", says="absent.txt")
        self.assertEqual(self.target.read_text(), "earlier work")
        self.assertEqual(len(list(self.folder.iterdir())), 2)

    def test_places_that_cannot_be_written(self):
        self.assert_refused(*TRANSLATE, "-i", "in.txt", "-o", "no/out.txt", says="cannot write")
        self.assert_refused(*TRANSLATE, "-i", "in.txt", "-o", "/dev/full", says="space", status=1)


class Doctor(CommandTest):
    def test_the_cpu_is_sound(self):
        findings = self.run_json("doctor")
        checks = [finding["check"] for finding in findings if finding["passed"]]
        self.assertEqual(
            checks, ["device", "f32 kernels", "bf16 kernels", "int8 kernels", "local link"]
        )


if __name__ == "__main__":
    unittest.main()
