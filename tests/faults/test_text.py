"""Faults in the tokenizer files, language names and kinds of text that test_inference.py lacks."""

import json
import shutil
import unittest

from sweep import FIXTURES, Sweep, same_lines

SHORT = ("--threads", 1, "--max-new-tokens", 4, "--beams", 1, "--json")
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{{ message.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant{{ '\\n' }}"
)


def copy(sweep, name, *files):
    folder = sweep.shared / name
    folder.mkdir()
    for file in files:
        shutil.copy(FIXTURES / file, folder)
    return folder


class Text(unittest.TestCase):
    def test_older_files(self):
        with Sweep() as sweep:
            for family in ("qwen2", "t5", "mbart"):
                sweep.faults_of(same_lines("tokenize", "-m", FIXTURES / family, "a"))
            merges = copy(sweep, "a", "gpt2/config.json", "gpt2/vocab.json", "gpt2/merges.txt")
            markers = {"additional_special_tokens": ["<|im_start|>", "<|im_end|>"]}
            (merges / "special_tokens_map.json").write_text(json.dumps(markers))
            (merges / "added_tokens.json").write_text('{"two": 900}')
            (merges / "chat_template.jinja").write_text(CHATML)
            unigram = copy(sweep, "b", "t5/config.json", "t5/spiece.model")
            bpe = copy(sweep, "c", "nllb/config.json", "m2m100/sentencepiece.bpe.model")
            for name, arguments in {
                "merges.txt": (merges, "--chat"),
                "unigram model": (unigram,),
                "BPE model": (bpe, "--from", "en"),
            }.items():
                with self.subTest(name):
                    sweep.run(name, same_lines("tokenize", "-m", *arguments, "one two"))

    def test_names_and_hard_texts(self):
        model = ("-m", FIXTURES / "m2m100", "--to", "fr")
        tokenize, translate = ("tokenize", *model), ("translate", *model, *SHORT, "--from", "en")
        text = "Capt. Ward came. ☃ αβγ. balu 😀 hiwe 😀\nbalutowehiwebalutowehiwe\n"
        with Sweep() as sweep:
            sweep.faults_of(same_lines(*translate, "one two. three"))
            sweep.faults_of(same_lines(*tokenize, "--from", "en", "a"))
            with self.subTest("names"):
                sweep.run("names", same_lines(*tokenize, "--from", "Chinese (Simplified)", "a"))
            with self.subTest("texts"):
                sweep.run("texts", same_lines(*translate, "--max-source-chars", 18, stdin=text))


if __name__ == "__main__":
    unittest.main()
