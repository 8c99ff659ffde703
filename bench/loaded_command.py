"""`layerspan translate`, kept loaded behind a pipe so that timings leave loading out."""

import json
import subprocess
from pathlib import Path

PROGRAM = Path(__file__).parents[1] / "build/layerspan"
SOURCE_LANGUAGE, TARGET_LANGUAGE = "eng_Latn", "fra_Latn"


def workload_flags(model: Path, beams: int, output_tokens: int) -> list[str]:
    """For `plan` and `translate` alike. The output's length is forced."""
    flags = ["-m", str(model), "--from", SOURCE_LANGUAGE, "--to", TARGET_LANGUAGE, "--json"]
    flags += ["--dtype", "f32", "--beams", str(beams)]
    return flags + ["--min-new-tokens", str(output_tokens), "--max-new-tokens", str(output_tokens)]


class LoadedCommand:
    """Its time includes tokenizing and printing."""

    def __init__(self, flags: list[str]) -> None:
        command = [str(PROGRAM), "translate", "--raw", *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def translate(self, lines: list[str]) -> list[list[int]]:
        """The lines must fit a pipe's buffer."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write("".join(line + "\n" for line in lines).encode())
        self.process.stdin.flush()
        return [json.loads(self.process.stdout.readline())["tokens"] for _ in lines]

    def close(self) -> None:
        self.process.communicate()
