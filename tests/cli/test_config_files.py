"""Config files as people save them, and what libconfig alone would make of them."""

import os
import unittest

from harness import FIXTURES, CommandTest

PLAN = ("plan", "-m", FIXTURES / "gpt2", "--devices", "t4", "-c", "a.cfg")


class ConfigFiles(CommandTest):
    def write(self, text, name="a.cfg"):
        (self.folder / name).write_bytes(text.encode())

    def as_read(self, text):
        self.write(text)
        return self.run_command(*PLAN, "--save", "-")

    def test_integers_are_read_as_flags_are(self):
        for typed, meant in {"4294967297": 2**32 + 1, "0x100000001": 2**32 + 1, "010": 10}.items():
            self.assertRegex(self.as_read(f"decoding = {{ seed = {typed}; }};"), f"= {meant}L?;")

    def test_line_ends_and_marks(self):
        text = '# one\nsystem = "a\nb # c"; /* "\n*/ stages = 1; // with no end'
        clean = self.as_read(text + "\n")
        self.assertIn('system = "a\\x0ab # c";', clean)
        for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), text.replace("\n", "\r")):
            self.assertEqual(self.as_read(saved), clean)

    def test_a_pipe(self):
        saved = self.run_command(*PLAN[:-1], "/dev/stdin", "--save", "-", stdin="context = 17;")
        self.assertIn("context = 17;", saved)

    def test_includes_keep_their_own_line_numbers(self):
        outer = 'decoding = {\n  @include "b.cfg"\n};\n'
        self.write("\n\nbeams = 3; # with no end", "b.cfg")
        self.assertIn("beams = 3;", self.as_read(outer))
        self.write(outer + "stages = 0;")
        self.assert_refused(*PLAN, says="a.cfg:4: stages")
        self.write("\n\nbeams = 3 3;", "b.cfg")
        self.assert_refused(*PLAN, says="b.cfg:3: syntax error in `beams = 3 3;`")

    def test_refusals(self):
        os.mkfifo(self.folder / "pipe")
        self.write(" " * 2**19, "half")
        for text, says in {
            '\nmodle = "x";': 'a.cfg:2: modle: unknown key; did you mean "model"',
            "decoding = {\n\n beam = 4; };": 'a.cfg:3: decoding.beam: .* "decoding.beams"',
            "decodeing = { beams = 4; };": '"decoding.beams"',
            "beams = 4;": '"decoding.beams"',
            "decoding = 4;": "decoding: must be a group",
            'stages = "2";': "a.cfg:1: stages: must be a whole number",
            "stages = 0;": "a.cfg:1: stages: .* from 1 to 64",
            'devices = (\n{ id = "cpu"; memroy = "1GiB"; } );': 'a.cfg:2: .* "memory"',
            'devices = (\n\n{ id = "cpu"; memory = "1"; } );': "a.cfg:3: .* not a size",
            "\nmodel = ;": "a.cfg:2: syntax error in `model = ;`",
            "raw = " + "\u8a9e" * 40: r"in `raw = \u8a9e{31}\.\.\.`$",
            "stages\u00a0= 2;": "a.cfg:1: .* no-break space",
            "model = \u201cx\u201d;": "a.cfg:1: .* curly quotes",
            "decoding = { beams = 1;\n": "a.cfg ends .* with a bracket open",
            "stages = 1;\n/* raw = true;\n": "a.cfg:2: syntax error",
            'server = { api_key "hunter2"; };': r"in `server = { api_key\.\.\.`$",
            '@include "."': "a.cfg:1: . is not a regular file",
            '@include "pipe"': "a.cfg:1: pipe is not a regular file",
            '@include "a.cfg"': "more than 10 deep",
            '@include "half"\n' * 2: "a.cfg:2: half: .* limit of 1 MiB",
            "devices = " + "(" * 10**5: "more than 10 deep",
            "devices = (" + '"t4",' * 10**5 + '"t4");': "more than 64 devices",
            "".join(f"k{i}=1 " for i in range(10**5)): "more than 256 keys",
        }.items():
            with self.subTest(text[:40]):
                self.write(text)
                self.assert_refused(*PLAN, says=says)
        self.assert_refused("plan", "-c", "absent.cfg", says="cannot read absent.cfg")
        self.assert_refused("plan", "-c", "/dev/zero", says="limit of 1 MiB")

    def test_results_never_replace_it(self):
        self.write("stages = 1;")
        self.assert_refused("generate", *PLAN[1:3], "-c", "a.cfg", "-o", "a.cfg", says="an input")


if __name__ == "__main__":
    unittest.main()
