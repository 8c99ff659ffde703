"""Writes a full-size NLLB checkpoint with seeded random weights, for benchmarks and memory checks.

The model's output depends on its input, means nothing, and in practice never ends a sentence.
"""

import argparse
import json
import shutil
import zlib
from pathlib import Path

import torch
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import M2M100Config, M2M100ForConditionalGeneration
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

Shapes = dict[str, torch.Size]
EMBEDDING = "model.shared.weight"
SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]
FIRST_LANGUAGE_ID = 256001


def random_tensor(name: str, shape: torch.Size, layers: int, seed: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
    noise = torch.randn(shape, generator=generator)
    if name == "model.decoder.layer_norm.weight":
        # With gains of one sign, the tied head would always favour the token just fed in.
        return noise.sign_().mul_(3)
    if name.endswith(".bias"):
        return noise.mul_(0.02)
    if name.endswith("layer_norm.weight"):
        return noise.mul_(0.1).add_(1)
    gain = 1.0
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        gain = 1.5  # flat attention would give every position the same output
    elif name.endswith(("out_proj.weight", "fc2.weight")):
        gain = layers**-0.5  # keeps the residual stream's size independent of depth
    return noise.mul_(gain * shape[1] ** -0.5)


def save_file(path: Path, shapes: Shapes, layers: int, seed: int) -> None:
    """Within one file, the embedding's aliases share a storage."""
    stored: dict[str, torch.Tensor] = {}
    tensors = {}
    for name, shape in shapes.items():
        source = EMBEDDING if name.endswith(("embed_tokens.weight", "lm_head.weight")) else name
        if source not in stored:
            stored[source] = random_tensor(source, shape, layers, seed)
        tensors[name] = stored[source]
    torch.save(tensors, path)


def hub_shard(name: str) -> str:
    number = 3 if name.startswith("lm_head.") else 2 if name.startswith("model.decoder.") else 1
    return f"pytorch_model-{number:05}-of-00003.bin"


def write_weights(source: Path, output: Path, hub_shards: bool, seed: int) -> None:
    config = M2M100Config.from_pretrained(source)
    with torch.device("meta"):
        model = M2M100ForConditionalGeneration(config)
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    files = {name: hub_shard(name) if hub_shards else "pytorch_model.bin" for name in shapes}
    for file in sorted(set(files.values())):
        part = {name: shape for name, shape in shapes.items() if files[name] == file}
        save_file(output / file, part, config.decoder_layers, seed)
    if hub_shards:
        total_bytes = sum(4 * shape.numel() for shape in shapes.values())
        index = {"metadata": {"total_size": total_bytes}, "weight_map": files}
        text = json.dumps(index, indent=2, sort_keys=True)
        (output / "pytorch_model.bin.index.json").write_text(text + "\n")


def derive_merges(vocabulary: dict[str, int]) -> list[tuple[str, str]]:
    """SentencePiece ranks the pieces, not the merges: any split into two pieces is a merge."""
    merges = []
    for piece in vocabulary:
        splits = [(piece[:cut], piece[cut:]) for cut in range(1, len(piece))]
        known = [pair for pair in splits if pair[0] in vocabulary and pair[1] in vocabulary]
        merges += sorted(known, key=lambda pair: (vocabulary[pair[0]], vocabulary[pair[1]]))
    return merges


def build_tokenizer(sentencepiece_model: Path) -> Tokenizer:
    proto = sentencepiece_model_pb2.ModelProto.FromString(sentencepiece_model.read_bytes())
    pieces = SPECIAL_TOKENS + [entry.piece for entry in proto.pieces if entry.type == entry.NORMAL]
    if len(pieces) > FIRST_LANGUAGE_ID:
        raise SystemExit(f"{sentencepiece_model} has more pieces than NLLB has room for")
    merges = derive_merges({piece: number for number, piece in enumerate(pieces)})
    fillers = [f"\u2581filler{number}" for number in range(len(pieces), FIRST_LANGUAGE_ID)]
    added = [*FAIRSEQ_LANGUAGE_CODES, "<mask>"]
    vocabulary = {piece: number for number, piece in enumerate(pieces + fillers + added)}

    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True))
    tokenizer.add_special_tokens(SPECIAL_TOKENS + added)
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap),
            normalizers.Replace(Regex(" {2,}"), " "),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="eng_Latn $A </s>",
        special_tokens=[(token, vocabulary[token]) for token in ("eng_Latn", "</s>")],
    )
    return tokenizer


def write_tokenizer(sentencepiece_model: Path, output: Path) -> None:
    build_tokenizer(sentencepiece_model).save(str(output / "tokenizer.json"))
    config = {
        "tokenizer_class": "NllbTokenizer",
        "model_max_length": 1024,
        "bos_token": "<s>",
        "pad_token": "<pad>",
        "eos_token": "</s>",
        "unk_token": "<unk>",
        "mask_token": "<mask>",
        "additional_special_tokens": FAIRSEQ_LANGUAGE_CODES,
    }
    (output / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder with an NLLB or M2M100 config.json")
    parser.add_argument("output", type=Path, help="a new or empty folder")
    parser.add_argument(
        "--sentencepiece", type=Path, help="a BPE .model to build an NLLB tokenizer from"
    )
    parser.add_argument(
        "--hub-shards", action="store_true", help="three shards, as in facebook/nllb-200-3.3B"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    source, output = arguments.source, arguments.output
    if not (source / "config.json").is_file():
        parser.error(f"{source} has no config.json")
    if output.exists() and any(output.iterdir()):
        parser.error(f"{output} is not empty")
    rows = M2M100Config.from_pretrained(source).vocab_size
    if arguments.sentencepiece and rows <= FIRST_LANGUAGE_ID + len(FAIRSEQ_LANGUAGE_CODES):
        parser.error(f"vocab_size {rows} is too small for an NLLB tokenizer")

    output.mkdir(parents=True, exist_ok=True)
    for file in ("config.json", "generation_config.json"):
        if (source / file).exists():
            shutil.copyfile(source / file, output / file)
    if arguments.sentencepiece:
        write_tokenizer(arguments.sentencepiece, output)
    write_weights(source, output, arguments.hub_shards, arguments.seed)


if __name__ == "__main__":
    main()
