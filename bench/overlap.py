"""Times one CPU stage with one thread against two such stages, beside what `plan` predicts.

The work is 64 sentences of 32 tokens in and out at beam 4. The rounds alternate between the
two placements, which are both loaded, and each one's best round counts.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

from loaded_command import PROGRAM, SOURCE_LANGUAGE, LoadedCommand, workload_flags

SENTENCES, TOKENS, BEAMS = 64, 32, 4
PLACEMENTS = {
    "one stage": ["--devices", "cpu", "--stages", "1", "--threads", "1"],
    "two stages": ["--devices", "cpu,cpu", "--stages", "2", "--threads", "2"],
}


def make_sentences(model: Path, text: Path) -> list[str]:
    """Runs of the text's words that have exactly TOKENS tokens."""
    words = text.read_text(encoding="utf-8").split()
    starts = range(0, len(words) - TOKENS, TOKENS)
    runs = [
        " ".join(words[start : start + count]) for start in starts for count in range(1, TOKENS)
    ]
    command = [str(PROGRAM), "tokenize", "-m", str(model), "--from", SOURCE_LANGUAGE]
    ids = subprocess.check_output(command, input="\n".join(runs), encoding="utf-8").splitlines()
    sentences = [run for run, row in zip(runs, ids, strict=True) if len(row.split()) == TOKENS]
    if len(sentences) < SENTENCES:
        raise SystemExit(f"{text} is too short")
    return sentences[:SENTENCES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an NLLB checkpoint's folder")
    parser.add_argument("text", type=Path, help="English text")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sentences = make_sentences(options.model, options.text)
    predictions, commands = {}, {}
    for name, placement in PLACEMENTS.items():
        flags = workload_flags(options.model, BEAMS, TOKENS) + placement
        plan = json.loads(subprocess.check_output([str(PROGRAM), "plan", *flags]))
        predictions[name] = plan["predicted_tokens_per_second"]
        commands[name] = LoadedCommand(flags)
        commands[name].translate(sentences[:1])
    rounds: dict[str, list[float]] = {name: [] for name in PLACEMENTS}
    outputs = []
    for _ in range(options.rounds):
        for name, command in commands.items():
            start = time.perf_counter()
            outputs.append(command.translate(sentences))
            rounds[name].append(SENTENCES * TOKENS / (time.perf_counter() - start))
    rates = {name: max(rounds[name]) for name in PLACEMENTS}
    for name, command in commands.items():
        command.close()
        each = ", ".join(f"{rate:.1f}" for rate in rounds[name])
        print(f"{name:11} {rates[name]:.1f} tokens/s ({each}), predicted {predictions[name]:.1f}")
    same = sum(a == b for a, b in zip(outputs[0], outputs[-1], strict=True))
    print(f"ratio {rates['two stages'] / rates['one stage']:.2f}; {same} outputs are equal")


if __name__ == "__main__":
    main()
