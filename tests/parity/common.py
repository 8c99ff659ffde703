"""What the parity scripts share: reading inputs, and running layerspan on them."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import transformers

ROOT = Path(__file__).resolve().parents[2]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", help="a folder or a hub id")
    parser.add_argument("files", nargs="+", type=Path, help="UTF-8 text, one input a line")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/layerspan")
    parser.add_argument("--from", dest="source", metavar="CODE", help="the source language")
    return parser


def load_tokenizer(options: argparse.Namespace) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    language = {"src_lang": options.source} if options.source else {}
    return transformers.AutoTokenizer.from_pretrained(options.model, **language)


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank. Only a line feed ends one, as in layerspan."""
    lines = path.read_bytes().decode().split("\n")
    kept = [line.removesuffix("\r") for line in lines if line.strip()]
    if not kept:
        sys.exit(f"{path} has no text")
    return kept


def run_layerspan(options: argparse.Namespace, args: list[str], text: str, count: int) -> list[str]:
    """The output lines, of which there must be `count`."""
    with tempfile.NamedTemporaryFile(suffix=".txt") as file:
        file.write(text.encode())
        file.flush()
        command = [str(options.binary.resolve()), *args, "-m", options.model, "-i", file.name]
        command += ["--from", options.source] if options.source else []
        process = subprocess.run(command, capture_output=True, check=False)
    lines = process.stdout.decode().split("\n")[:-1]
    if process.returncode != 0 or len(lines) != count:
        sys.exit(
            f"{shlex.join(command)}\nexited with {process.returncode} after {len(lines)} of "
            f"{count} lines:\n{process.stderr.decode(errors='replace')}"
        )
    return lines


def report(title: str, inputs: list[str], expected: list[Any], actual: list[Any]) -> bool:
    """Prints a count and the first differences. True if there are none."""
    wrong = [row for row in zip(inputs, expected, actual, strict=True) if row[1] != row[2]]
    print(f"{title}: {len(inputs) - len(wrong)} of {len(inputs)} equal", flush=True)
    for text, theirs, ours in wrong[:3]:
        print(f"  input        {text[:200]!r}\n  Transformers {theirs}\n  layerspan    {ours}")
    return not wrong
