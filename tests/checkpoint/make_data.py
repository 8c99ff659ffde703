"""Writes the checkpoints in data/ with torch and safetensors. test_formats.c knows the values."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file

Tensors = dict[str, torch.Tensor]
DATA = Path(__file__).parent / "data"


def grid(rows: int, columns: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Element (r, c) is (8r + c - 20) / 4, which every type holds exactly."""
    return ((8 * torch.arange(rows)[:, None] + torch.arange(columns) - 20) / 4).to(dtype)


def state_dict() -> Tensors:
    tensors: Tensors = torch.nn.Module().state_dict()  # an OrderedDict with _metadata
    base = grid(6, 8)
    tensors.update(
        f32=base,
        f16=grid(5, 7, torch.float16),
        bf16=grid(3, 8, torch.bfloat16),
        f64=grid(4, 3, torch.float64),
        tied=base,
        window=base[2:5, 1:6],
        stepped=base[1::2, ::3],
        flipped=base.t(),
        repeated=base[3].expand(4, 8),
        column=base[:, 5],
        parameter=torch.nn.Parameter(grid(2, 5)),
        mask=torch.ones(1, 1, 3, 3, dtype=torch.bool),
        counter=torch.arange(3),
        scalar=torch.tensor(1.0),
        empty=torch.zeros(0, 4),
    )
    return tensors


def save_safetensors(tensors: Tensors, path: Path) -> None:
    separate = {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}
    save_file(separate, path, metadata={"format": "pt"})


def save_legacy(tensors: Tensors, path: Path) -> None:
    torch.save(tensors, path, _use_new_zipfile_serialization=False)


def write_whole(folder: Path, file: str, save: Callable[[Tensors, Path], None]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save(state_dict(), folder / file)


def write_sharded(folder: Path, file: str, save: Callable[[Tensors, Path], None]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    items = list(state_dict().items())
    weight_map = {}
    for number in (1, 2):
        shard = file.replace(".", f"-{number:05}-of-00002.")
        tensors = dict(items[number - 1 :: 2])
        save(tensors, folder / shard)
        weight_map.update(dict.fromkeys(tensors, shard))
    index = json.dumps({"weight_map": weight_map}, indent=2, sort_keys=True)
    (folder / f"{file}.index.json").write_text(index + "\n")


if __name__ == "__main__":
    write_whole(DATA / "safetensors", "model.safetensors", save_safetensors)
    write_whole(DATA / "zip", "pytorch_model.bin", torch.save)
    write_whole(DATA / "legacy", "pytorch_model.bin", save_legacy)
    write_sharded(DATA / "safetensors_shards", "model.safetensors", save_safetensors)
    write_sharded(DATA / "zip_shards", "pytorch_model.bin", torch.save)
