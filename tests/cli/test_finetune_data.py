"""The forms that training data comes in, and what happens to lines that cannot be used."""

import csv
import io
import unittest

from harness import FIXTURES
from tuning import PAIRS, PLACE, TEXT, TRANSLATOR, WRITER, TuningTest, json_lines, pair_lines


def table(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def spreadsheet(rows, **options):
    text = io.StringIO()
    csv.writer(text, "excel-tab", **options).writerows(rows)
    return text.getvalue()


class Pairs(TuningTest):
    def read(self, name, contents, *flags):
        return self.first_step(*TRANSLATOR, "--data", self.write(name, contents), *flags)

    def test_every_form_gives_the_same_examples(self):
        expected = self.read("a.jsonl", pair_lines(PAIRS))
        self.assertNotEqual(self.read("a.jsonl", pair_lines(p[::-1] for p in PAIRS)), expected)
        nested = json_lines({"translation": {"en": s, "fr": [0, t]}} for s, t in PAIRS)
        wide = [(str(i), target, source) for i, (source, target) in enumerate(PAIRS)]
        self.write("a.fr", table([t] for _, t in PAIRS).replace("\n", "\r\n") + "\r\n")
        forms = [
            (
                "nested.json",
                nested,
                "--source-field=translation.en",
                "--target-field=translation.fr.1",
            ),
            ("no suffix", pair_lines(PAIRS).rstrip()),
            ("wide.jsonl", pair_lines(PAIRS).replace("\n", "\r\n\r\n").encode("utf-16")),
            ("bare.tsv", table(PAIRS)),
            ("bare.txt", table(PAIRS).encode("utf-8-sig")),
            ("latin.tsv", table(PAIRS).encode("latin-1"), "--encoding=latin1"),
            ("headed.tsv", table([("id", "Target", "Source"), *wide])),
            (
                "named.tsv",
                table([("id", "fr", "en"), *wide]),
                "--source-field=en",
                "--target-field=fr",
            ),
            ("numbered.tsv", table(wide), "--source-field=3", "--target-field=2"),
            ("quoted.tsv", spreadsheet([("source", "target"), *PAIRS], quoting=csv.QUOTE_ALL)),
            ("all quoted.tsv", spreadsheet(PAIRS, quoting=csv.QUOTE_ALL)),
            ("table.jsonl", table(PAIRS), "--format=tsv"),
            ("a.en", table([s] for s, _ in PAIRS), "--target-data=a.fr"),
        ]
        for form in forms:
            with self.subTest(form[0]):
                self.assertEqual(self.read(*form), expected)
        self.assertEqual(self.first_step(*TRANSLATOR, "--data", "-", stdin=table(PAIRS)), expected)

    def test_quotes_are_text_unless_a_spreadsheet_added_them(self):
        quoted = [('"dolu," sadu', 'joja "colu"'), ('"dolu', 'joja"'), ("dolu\tsadu", "joja")]
        plain = [*quoted[:2], ('"dolu"', '"joja"')]
        as_written = ("finetune", "-m", FIXTURES / "bart", *PLACE, "--data")
        for pairs, contents in ((quoted, spreadsheet(quoted)), (plain, table(plain))):
            self.assertEqual(
                self.first_step(*as_written, self.write("a.tsv", contents)),
                self.first_step(*as_written, self.write("a.jsonl", pair_lines(pairs))),
            )

    def test_every_bad_line_is_named_before_weights_are_read(self):
        bad = [
            (b'{"source": "dolu"', "not one JSON value"),
            (b'{"source": "dolu"}', 'no "target"; --target-field'),
            (b'{"source": 7, "target": "joja"}', '"source" must be a string'),
            (b'{"source": " ", "target": "joja"}', "source is empty"),
            (b'{"source": "dolu", "target": "\\u0000"}', "NUL"),
            (b'{"source": "dolu", "target": "p\xe8co"}', "not valid UTF-8"),
            (pair_lines([("dolu " * 200, "joja")]).strip().encode(), "source has 202 .* is 128"),
            (pair_lines([("dolu", "joja " * 127)]).strip().encode(), "target has 129 .* is 128"),
        ]
        good = pair_lines(PAIRS).encode()
        self.write("a.jsonl", good + b"\n" + b"".join(line + b"\n" for line, _ in bad))
        model = self.copy_fixture("nllb")
        for weights in [*model.glob("*.bin"), *model.glob("*.safetensors")]:
            weights.unlink()
        self.assert_stopped(
            *TRANSLATOR, "-m", model, "--data=a.jsonl", says="8 lines cannot be used"
        )
        for number, (_, says) in enumerate(bad, len(PAIRS) + 2):
            self.assertRegex(self.errors, f"a.jsonl, line {number}: .*{says}")
        skipped = self.first_step(*TRANSLATOR, "--data=a.jsonl", "--skip-bad")
        self.assertRegex(self.errors, "(?s)line 12: .*skipped 8 bad lines.*1 blank line")
        self.assertEqual(skipped, self.read("good.jsonl", good))
        self.assert_stopped(*TRANSLATOR, "--data=good.jsonl", "--validation=a.jsonl", says="line 5")

    def test_truncation_keeps_the_start_and_the_end_token(self):
        limits = ("--context", 16, "--target-context", 8)
        cut = self.read(
            "a.tsv",
            table([("dolu " * 14 + "sebu", "joja " * 6 + "caju caju")]),
            *limits,
            "--truncate",
        )
        self.assertRegex(self.errors, "(?s)line 1: .* 17 to 16 .* 10 to 8 .*shortened 1 example")
        self.assertEqual(cut, self.read("b.tsv", table([("dolu " * 14, "joja " * 6)]), *limits))

    def test_unknown_characters_are_counted(self):
        self.read("a.tsv", table([*PAIRS, ("dolu", "\N{SNOWMAN}")]))
        self.assertIn("lacks characters of 1 example,", self.errors)

    def test_files_that_cannot_be_read_at_all(self):
        self.write("a.fr", "joja\ncaju\n")
        for name, contents, flags, says in [
            ("a.en", "dolu\n", ["--target-data=a.fr", "--skip-bad"], "1 lines and a.fr has 2"),
            ("a.txt", "dolu sadu\n", [], "line 1: it has no tab"),
            ("a.tsv", "a\tb\tc\n", [], '3 columns is "source"; --source-field'),
            ("a.tsv", "a\tb\nc\n", [], "line 2: it has 1 column,"),
            ("a.tsv", 'a\t"b\nc"\n', [], "line 2: .*cells that span lines"),
            ("a.tsv", "source\ttarget\n", [], "nothing to learn"),
            ("a.json", '[\n{"source": "a", "target": "b"}\n]', [], "JSON array"),
            ("a.csv", "a,b\n", [], "save it as"),
            ("a.tsv", "a\tb\n", ["--validation=absent"], "cannot read absent"),
            ("a.tsv", "a\tb\n", ["--validation=a.tsv", "--hold-out=0.1"], "not both"),
            ("a.tsv", "a\tb\n", ["--context=129"], "only 128 positions"),
        ]:
            with self.subTest(says):
                self.assert_stopped(
                    *TRANSLATOR, "--data", self.write(name, contents), *flags, says=says
                )
        self.assert_stopped(
            "finetune", "-m", FIXTURES / "nllb", "--data=a.tsv", says="--from and --to"
        )
        self.assert_refused(*TRANSLATOR, "--data=a.tsv", says="-o, or give --no-save")
        self.assert_refused(*TRANSLATOR, says="--data")


class Text(TuningTest):
    def read(self, path, *flags):
        return self.first_step(*WRITER, "--context", 16, "--data", path, *flags)

    def test_a_file_is_a_document_and_a_folder_is_read_in_order(self):
        parts = [TEXT, "dolu\n\n\nsadu", "sebu huha\n"]
        expected = self.read(self.write("a.jsonl", json_lines({"text": text} for text in parts)))
        self.write("texts/a.md", parts[0].replace("\n", "\r\n").encode("utf-8-sig"))
        self.write("texts/b/inner.txt", parts[1])
        self.write("texts/c.txt", parts[2].encode("utf-16"))
        self.write("texts/empty.txt", "")
        self.write("texts/.git/index", b"\xff")
        self.write("texts/held.txt", TEXT)
        self.assertEqual(self.read("texts", "--validation=texts/held.txt"), expected)
        self.write("b.jsonl", json_lines({"body": text} for text in parts))
        self.assertEqual(self.read("b.jsonl", "--target-field=body"), expected)
        corpus = json_lines({"text": text, "source": "wiki"} for text in parts)
        self.write("c", corpus.replace('{"', '{ "').replace("}\n", "} \n"))
        self.assertEqual(self.read("c"), expected)
        self.assertEqual(self.read("c", "--target-field=text"), expected)

    def test_what_is_not_lines_of_text_is_refused(self):
        self.assert_stopped(
            *WRITER, "--data", self.write("a.txt", "a\rb\r"), says="carriage return"
        )
        self.assert_stopped(
            *WRITER, "--data", self.write("b", '[{"text": "a"}]'), says="JSON array"
        )

    def test_every_token_is_in_a_block(self):
        self.assertEqual(len(self.run_command("tokenize", *WRITER[1:3], "dolu dolu").split()), 2)
        # With the end token; a block's last token is predicted but not read.
        for words, read in ((14, 14), (15, 15), (16, 15 + 1), (17, 15 + 1), (18, 15 + 2)):
            self.assertEqual(self.read(self.write("a.txt", " ".join(["dolu"] * words)))[0], read)

    def test_a_bad_line_of_text_is_named(self):
        self.write("texts/a.txt", b"dolu\nsa\xffdu\n")
        self.assert_stopped(*WRITER, "--data=texts", says="texts/a.txt, line 2: it is not valid")

    def test_a_long_prompt_keeps_its_end(self):
        def write(words):
            return self.write("a.jsonl", json_lines([{"prompt": words, "completion": " sadu"}]))

        long = write("sebu " * 9 + "dolu " * 13 + "dolu")
        self.assert_stopped(
            *WRITER, "--context=16", "--data", long, says="line 1: it has 25 tokens"
        )
        self.assertEqual(self.read(long, "--truncate"), self.read(write(" dolu" * 14)))

    def test_conversations(self):
        chatter = ("finetune", "-m", FIXTURES / "qwen2", *PLACE)
        turns = [{"role": "user", "content": "dolu"}, {"role": "assistant", "content": "sadu"}]
        self.write("a.jsonl", json_lines([{"messages": turns}]))
        self.assertEqual(
            self.first_step(*chatter, "--data", self.write("a.tsv", "dolu\tsadu\n"), "--chat"),
            self.first_step(*chatter, "--data=a.jsonl"),
        )
        self.assert_stopped(*WRITER, "--data=a.jsonl", says="line 1: .*chat template")
        self.write("b.jsonl", json_lines([{"messages": turns[::-1]}]))
        self.assert_stopped(*chatter, "--data=b.jsonl", says="line 1: .*end with the assistant")


if __name__ == "__main__":
    unittest.main()
