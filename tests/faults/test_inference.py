"""Every allocation and file operation fails in turn, while a model loads and answers."""

import unittest

from sweep import FIXTURES, Sweep, same_lines

TEXT = "one two. three four five.\nsix\n"
SHORT = ("--threads", 1, "--max-new-tokens", 4)


class Inference(unittest.TestCase):
    def test_every_family_and_placement(self):
        french = ("--from", "en", "--to", "fr")
        commands = {
            "gpt2": ("generate", "--json"),
            "nllb": ("translate", *french, "--beams", 2, "--devices", "cpu,cpu", "--stages", 2),
            "m2m100": ("translate", *french, "--dtype", "int8"),
            "marian": ("translate", "--to", "fr"),
            "mbart": ("translate", *french),
            "madlad": ("translate", "--to", "fr"),
            "t5": ("generate", "--devices", "cpu,cpu", "--stages", 1),
            "bart": ("generate",),
            "llama": ("generate", "--chat"),
            "qwen2": ("generate", "--chat"),
        }
        with Sweep() as sweep:
            for family, command in commands.items():
                with self.subTest(family):
                    arguments = (*command, "-m", FIXTURES / family, *SHORT)
                    sweep.run(family, same_lines(*arguments, stdin=TEXT))


if __name__ == "__main__":
    unittest.main()
