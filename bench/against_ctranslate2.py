"""Times layerspan and CTranslate2 on the same translations, in f32 on the CPU, in one run.

Both get the same checkpoint, token ids, beams, threads and forced output length, and neither is
charged for loading. CTranslate2 is tried at several batch sizes and thread splits, and its best
counts. The rounds alternate between the engines; each engine's best round is reported.
"""

import argparse
import time
from pathlib import Path

import ctranslate2
from loaded_command import SOURCE_LANGUAGE, TARGET_LANGUAGE, LoadedCommand, workload_flags
from transformers import AutoTokenizer


class CTranslate2:
    def __init__(self, options: argparse.Namespace, workers: int, batch: int) -> None:
        self.name = f"CTranslate2, {workers} x {options.threads // workers} threads, batch {batch}"
        self.options, self.batch = options, batch
        self.translator = ctranslate2.Translator(
            str(options.converted),
            compute_type="float32",
            inter_threads=workers,
            intra_threads=options.threads // workers,
        )

    def translate(self, sources: list[list[str]]) -> list[list[str]]:
        results = self.translator.translate_batch(
            sources,
            target_prefix=[[TARGET_LANGUAGE]] * len(sources),
            max_batch_size=self.batch,
            beam_size=self.options.beams,
            min_decoding_length=self.options.output_tokens,
            max_decoding_length=self.options.output_tokens,
        )
        return [result.hypotheses[0] for result in results]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an NLLB checkpoint's folder")
    parser.add_argument("text", type=Path, help="English sentences, one a line")
    parser.add_argument(
        "converted", type=Path, help="where CTranslate2's copy is, or is to be made"
    )
    parser.add_argument("--sentences", type=int, default=32)
    parser.add_argument("--beams", type=int, default=4)
    parser.add_argument("--output-tokens", type=int, default=32)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if not options.converted.exists():
        converter = ctranslate2.converters.TransformersConverter(str(options.model))
        converter.convert(str(options.converted))
    lines = options.text.read_text(encoding="utf-8").splitlines()[: options.sentences]
    tokenizer = AutoTokenizer.from_pretrained(options.model, src_lang=SOURCE_LANGUAGE)
    sources = [tokenizer.convert_ids_to_tokens(tokenizer.encode(line)) for line in lines]
    settings = {(1, len(lines)), (1, max(len(lines) // 2, 1))}
    settings.add((min(options.threads, len(lines)), max(len(lines) // options.threads, 1)))
    peers = [CTranslate2(options, workers, batch) for workers, batch in sorted(settings)]
    flags = workload_flags(options.model, options.beams, options.output_tokens)
    ours = LoadedCommand([*flags, "--devices", "cpu", "--threads", str(options.threads)])
    ours.translate(lines[:1])

    tokens = len(lines) * options.output_tokens
    rates: dict[str, float] = {}
    outputs: dict[str, list[list[int]]] = {}
    for _ in range(options.rounds):
        for name, peer in [("layerspan", None), *((peer.name, peer) for peer in peers)]:
            start = time.perf_counter()
            pieces = peer.translate(sources) if peer else []
            ids = [] if peer else ours.translate(lines)
            rates[name] = max(rates.get(name, 0), tokens / (time.perf_counter() - start))
            outputs[name] = ids or [tokenizer.convert_tokens_to_ids(output) for output in pieces]
            if sum(map(len, outputs[name])) != tokens:
                raise SystemExit(f"{name} did not produce {tokens} tokens")

    print(f"{len(lines)} sentences, {sum(map(len, sources))} tokens in, {tokens} out")
    for name, rate in rates.items():
        same = sum(a == b for a, b in zip(outputs[name], outputs["layerspan"], strict=True))
        print(f"{name:45} {rate:7.1f} tokens/s, {same} outputs equal layerspan's")
    print(f"ratio to the best peer: {rates.pop('layerspan') / max(rates.values()):.2f}")


if __name__ == "__main__":
    main()
