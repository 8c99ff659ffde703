"""PEFT adapters as models: each runs as its merged weights do, or is refused by name."""

import json
import math
import random
import shutil
import tempfile
import unittest
from array import array
from pathlib import Path

from harness import FIXTURES, CommandTest, default_case
from tensors import read_tensors, write_tensors

PREFIX = "base_model.model."
COMMIT = "1" * 40
ATTENTION = "transformer.h.1.attn.c_attn"

REFUSED = [
    ({"use_dora": True}, "use_dora = true is not supported"),
    ({"modules_to_save": ["lm_head"]}, "modules_to_save = .*lm_head"),
    ({"bias": "all"}, 'bias = "all"'),
    ({"init_lora_weights": "pissa"}, 'init_lora_weights = "pissa"'),
    ({"peft_type": "IA3"}, 'peft_type = "IA3"'),
    ({"task_type": "SEQ_CLS"}, 'task_type = "SEQ_CLS"'),
    ({"next_years_variant": {"on": 1}}, "next_years_variant = "),
    ({"base_model_name_or_path": None}, "base_model_name_or_path must be"),
    ({"base_model_name_or_path": "a\x1b[2J"}, r'not "a\?\[2J"'),
    ({"base_model_name_or_path": "/no/where"}, "name_or_path: model /no/where: no such folder"),
    ({"base_model_name_or_path": "a/b", "revision": "../x"}, 'revision "../x" must be main or'),
    ({"base_model_name_or_path": str(FIXTURES / "t5")}, "has no such linear layer"),
    ({"r": 4}, "has the rank 2, but adapter_config.json says 4"),
    ({"lora_alpha": "8"}, "lora_alpha of .* must be a number"),
    ({"target_modules": ["attn"]}, "c_attn is adapted, but is no target"),
    ({"exclude_modules": r".*\.1\..*"}, "c_attn is adapted, but is no target"),
    ({"alpha_pattern": {"(": 1}}, "cannot be used"),
    ({"alpha_pattern": {"((.*)*)*x": 1}}, "cannot be used: U_REGEX_TIME_OUT"),
    ({"target_modules": "x" * 4097}, "is over 4096 bytes"),
]


def noise(rows, columns):
    source = random.Random(rows * 1000 + columns)
    return [rows, columns], array("f", (source.gauss(0, 0.05) for _ in range(rows * columns)))


def pair(module, rank, outputs, inputs):
    return {
        f"{PREFIX}{module}.lora_A.weight": noise(rank, inputs),
        f"{PREFIX}{module}.lora_B.weight": noise(outputs, rank),
    }


class Adapters(CommandTest):
    def adapter(self, family="gpt2", tensors=None, **changes):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        config = {"peft_type": "LORA", "base_model_name_or_path": str(FIXTURES / family)}
        config |= {"r": 2, "lora_alpha": 6, "target_modules": ["c_attn"], "use_dora": False}
        (folder / "adapter_config.json").write_text(json.dumps(config | changes))
        write_tensors(folder / "adapter_model.safetensors", tensors or pair(ATTENTION, 2, 192, 64))
        return folder

    def score(self, model, family="gpt2"):
        command = ("generate", "-m", model, "--raw", "--beams", 2, "--max-new-tokens", 6)
        text = default_case(family)["inputs"][0]
        return self.run_json(*command, "--threads", 1, text)[0]["score"]

    def check_merge(self, family, modules, **config):
        """`modules` has each one's rank and scale."""
        merged = self.copy_fixture(family)
        weights, adapter = read_tensors(merged / "model.safetensors"), {}
        for module, (rank, scale) in modules.items():
            name = f"{module}.weight".removeprefix("transformer.")
            if name not in weights:  # a tied head
                shape, table = weights["model.embed_tokens.weight"]
                weights[name] = (shape, array("f", table))
                adapter[f"{PREFIX}{module}.base_layer.weight"] = (shape, table)
            shape, values = weights[name]
            outputs, inputs = shape[::-1] if family == "gpt2" else shape
            added = pair(module, rank, outputs, inputs)
            (_, down), (_, up) = added.values()
            adapter |= added
            for row in range(outputs):
                for column in range(inputs):
                    change = sum(
                        up[row * rank + r] * down[r * inputs + column] for r in range(rank)
                    )
                    at = column * outputs + row if family == "gpt2" else row * inputs + column
                    values[at] += scale * change
        write_tensors(merged / "model.safetensors", weights)
        expected = self.score(merged, family)
        found = self.score(self.adapter(family, adapter, **config), family)
        self.assertAlmostEqual(found, expected, delta=2e-5)
        self.assertNotAlmostEqual(self.score(FIXTURES / family, family), expected, delta=2e-4)

    def test_a_transposed_matrix(self):
        self.check_merge("gpt2", {ATTENTION: (2, 30)}, lora_alpha=60)

    def test_some_parts_of_stacked_matrices_with_patterns(self):
        modules = {
            "model.layers.0.self_attn.k_proj": (2, 20 / math.sqrt(2)),
            "model.layers.1.self_attn.k_proj": (5, 20 / math.sqrt(5)),
            "model.layers.1.mlp.up_proj": (2, 30 / math.sqrt(2)),
            "lm_head": (2, 20 / math.sqrt(2)),
        }
        self.check_merge(
            "qwen2",
            modules,
            target_modules=".*(k_proj|up_proj|lm_head)",
            use_rslora=True,
            lora_alpha=20,
            rank_pattern={r"1\.self_attn\..*": 5, "proj": 7},
            alpha_pattern={"up_proj": 30, "mlp.up_proj": 1},
        )

    def test_matrices_that_are_scaled_for_f16(self):
        feed = "decoder.block.1.layer.2.DenseReluDense"
        modules = {f"{feed}.wi_1": (2, 100), f"{feed}.wo": (2, 100)}
        self.check_merge("madlad", modules, target_modules=["wi_1", "wo"], lora_alpha=200)

    def test_what_is_not_plain_lora_is_refused_by_name(self):
        for changes, says in REFUSED:
            with self.subTest(changes=changes):
                self.assert_refused("generate", "-m", self.adapter(**changes), "text", says=says)

    def test_unexplained_tensors_are_refused_by_name(self):
        usual, head = pair(ATTENTION, 2, 192, 64), pair("lm_head", 2, 371, 64)
        for tensors, says in [
            (usual | {f"{PREFIX}wte.lora_embedding_A": noise(2, 371)}, "lora_embedding_A is not"),
            ({f"{PREFIX}{ATTENTION}.lora_A.weight": noise(2, 64)}, "needs a lora_A and a lora_B"),
            (pair(ATTENTION, 2, 64, 192), "maps 192 values to 64, but its base's maps 64 to 192"),
            (pair("transformer.wte", 2, 371, 64), "wte.lora_A.weight, but its base has no such"),
            (head | {f"{PREFIX}lm_head.base_layer.weight": noise(371, 64)}, "differs from its"),
        ]:
            with self.subTest(says=says):
                adapter = self.adapter(tensors=tensors, target_modules=".*")
                self.assert_refused("generate", "-m", adapter, "text", says=says)

    def test_many_slow_patterns_are_given_up(self):
        """Each match is within its own limit, and all of them would take many minutes."""
        tensors = {}
        for layer in range(1000):
            tensors |= pair(f"transformer.h.{layer}.attn.c_attn", 2, 1, 1)
        patterns = {f".*.*.*[xy]{number}": 1 for number in range(4000)}
        adapter = self.adapter(tensors=tensors, alpha_pattern=patterns)
        self.assert_refused("generate", "-m", adapter, "text", says="take over 5 s to match")

    def test_adapters_do_not_stack(self):
        second = self.adapter(base_model_name_or_path=str(self.adapter()))
        self.assert_refused("plan", "-m", second, says="adapters do not stack")

    def test_its_own_tokenizer_comes_before_the_bases(self):
        adapter, text = self.adapter(), default_case("gpt2")["inputs"][0]
        tokens = self.run_command("tokenize", "-m", FIXTURES / "gpt2", text)
        self.assertEqual(self.run_command("tokenize", "-m", adapter, text), tokens)
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copy(FIXTURES / "llama" / name, adapter)
        self.assertNotEqual(self.run_command("tokenize", "-m", adapter, text), tokens)

    def cache(self, name, folder):
        model = self.folder / "hub/hub" / f"models--owner--{name}"
        shutil.copytree(folder, model / "snapshots" / COMMIT)
        (model / "refs").mkdir()
        (model / "refs/main").write_text(COMMIT)

    def test_an_adapter_from_the_hub_opens_no_folder(self):
        self.cache("local", self.adapter())
        self.assert_refused("plan", "-m", "owner/local", says="must be a hub id, not a path")
        self.cache("base", FIXTURES / "gpt2")
        self.cache("tuned", self.adapter(base_model_name_or_path="owner/base", revision=COMMIT))
        shutil.copytree(FIXTURES / "t5", self.folder / "owner/base")
        self.assertEqual(self.score("owner/tuned"), self.score(self.adapter()))


if __name__ == "__main__":
    unittest.main()
