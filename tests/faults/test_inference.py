"""Every allocation and file operation fails in turn, while a model loads and answers."""

import json
import pickle
import shutil
import struct
import sys
import unittest
import zipfile

from sweep import FIXTURES, ROOT, Sweep, same_lines

sys.path.append(str(ROOT / "tests/cli"))

from tensors import read_stored, write_stored  # noqa: E402

TEXT = "one two. three four five.\nsix\n"
LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
SHORT = ("--threads", 1, "--max-new-tokens", 4)


def make_weightless(folder):
    return shutil.copytree(FIXTURES / "gpt2", folder, ignore=shutil.ignore_patterns("model.*"))


def make_sharded(folder):
    make_weightless(folder)
    tensors, shards = list(read_stored(FIXTURES / "gpt2/model.safetensors").items()), {}
    for first, shard in enumerate(["one.safetensors", "two.safetensors"]):
        write_stored(folder / shard, dict(tensors[first::2]))
        shards |= {name: shard for name, _ in tensors[first::2]}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    return folder


def make_legacy(folder):
    """The pickle and storages of a zip, in the container that PyTorch wrote before 1.6."""
    shutil.copytree(FIXTURES / "marian", folder)
    with zipfile.ZipFile(folder / "pytorch_model.bin") as archive:
        entries = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    storages = {name[5:]: data for name, data in entries.items() if name.startswith("data/")}
    pieces = [pickle.dumps(value, 2) for value in (LEGACY_MAGIC, 1001, {"little_endian": True})]
    pieces += [entries["data.pkl"], pickle.dumps(list(storages), 2)]
    pieces += [struct.pack("<q", len(data) // 4) + data for data in storages.values()]
    (folder / "pytorch_model.bin").write_bytes(b"".join(pieces))
    return folder


def make_adapter(folder):
    """Of some layer and of the tied head, which comes with a copy of its base."""
    base = read_stored(FIXTURES / "qwen2/model.safetensors")
    tensors = {"base_model.model.lm_head.base_layer.weight": base["model.embed_tokens.weight"]}
    for module in ("model.layers.0.self_attn.k_proj", "lm_head"):
        outputs, inputs = base.get(f"{module}.weight", base["model.embed_tokens.weight"])[1]
        for half, shape in (("A", [2, inputs]), ("B", [outputs, 2])):
            values = b"".join(struct.pack("<f", i % 7 / 50) for i in range(shape[0] * shape[1]))
            tensors[f"base_model.model.{module}.lora_{half}.weight"] = ("F32", shape, values)
    config = {"peft_type": "LORA", "base_model_name_or_path": str(FIXTURES / "qwen2"), "r": 2}
    config |= {"target_modules": ".*(k_proj|lm_head)", "alpha_pattern": {"lm_head": 4}}
    folder.mkdir()
    (folder / "adapter_config.json").write_text(json.dumps(config))
    write_stored(folder / "adapter_model.safetensors", tensors)
    return folder


class Inference(unittest.TestCase):
    def test_every_family_format_and_placement(self):
        french = ("translate", "--from", "en", "--to", "fr")
        with Sweep() as sweep:
            commands = [
                (
                    make_weightless(sweep.shared / "random"),
                    "generate",
                    "--json",
                    "--random-weights",
                ),
                (FIXTURES / "gpt2", "generate", "--json"),
                (FIXTURES / "nllb", *french, "--beams", 2, "--devices", "cpu,cpu", "--stages", 2),
                (FIXTURES / "m2m100", *french, "--dtype", "int8"),
                (FIXTURES / "marian", "translate", "--to", "fr"),
                (FIXTURES / "mbart", *french),
                (FIXTURES / "madlad", "translate", "--to", "fr"),
                (FIXTURES / "t5", "generate", "--devices", "cpu,cpu", "--stages", 1),
                (FIXTURES / "bart", "generate"),
                (FIXTURES / "llama", "generate", "--chat"),
                (FIXTURES / "qwen2", "generate", "--chat"),
                (make_sharded(sweep.shared / "shards"), "generate", "--json"),
                (make_legacy(sweep.shared / "legacy"), "translate", "--to", "fr", "--json"),
                (make_adapter(sweep.shared / "adapter"), "generate", "--json"),
            ]
            for model, *command in commands:
                scenario = same_lines(*command, "-m", model, *SHORT, stdin=TEXT)
                with self.subTest(model.name):
                    faults = sweep.faults_of(scenario)
                    if faults:  # else it has no site of its own
                        sweep.run(model.name, scenario, faults)
            self.assertTrue(sweep.seen)


if __name__ == "__main__":
    unittest.main()
