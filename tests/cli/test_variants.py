"""Other forms of the families' configs: each runs as its equivalent does, or is refused."""

import json
import unittest

from harness import FIXTURES, CommandTest, default_case

LLAMA = json.loads((FIXTURES / "llama/config.json").read_text())
SCALING = LLAMA["rope_scaling"]

REFUSED = [
    ("qwen2", {"rope_scaling": {"type": "yarn", "factor": 4.0}}, 'rope_scaling.type: "yarn"'),
    ("qwen2", {"rope_parameters": {"rope_type": "yarn"}}, 'rope_parameters.rope_type: "yarn"'),
    ("llama", {"rope_scaling": {"rope_type": "dynamic", "factor": 2.0}}, '"dynamic" is not one'),
    ("llama", {"rope_scaling": {"rope_type": "linear"}}, "factor must be at least 1"),
    ("llama", {"rope_scaling": SCALING | {"low_freq_factor": 4.0}}, "low_freq_factor below"),
    ("llama", {"rope_theta": 0}, "rope_theta: must be a positive number"),
    ("qwen2", {"use_sliding_window": True}, "use_sliding_window: only false"),
    ("llama", {"num_key_value_heads": 3}, "8 heads do not divide among 3"),
    ("llama", {"head_dim": 15}, "even head size, not 15"),
    ("llama", {"head_dim": 512}, "head size is 512"),
    ("llama", {"num_key_value_heads": 4}, r"k_proj.weight has the shape \[32, 64\].*\[64, 64\]"),
    ("llama", {"attention_bias": True}, "lacks layers.0.self_attn.q_proj.bias"),
    ("qwen2", {"model_type": "llama"}, "holds .*_proj.bias, which config.json does not explain"),
    ("qwen2", {"tie_word_embeddings": False}, "lacks lm_head.weight"),
    ("t5", {"tie_word_embeddings": False}, "lacks lm_head.weight"),
    ("t5", {"feed_forward_proj": "gated-gelu"}, "lacks .*wi_0.weight"),
    ("t5", {"feed_forward_proj": "gated-mish"}, 'feed_forward_proj: "mish" is not'),
    ("t5", {"relative_attention_num_buckets": 32}, r"shape \[16, 2\].*\[32, 2\]"),
    ("t5", {"relative_attention_max_distance": 8}, "16 buckets of distances up to 8"),
    ("t5", {"is_encoder_decoder": False}, "is_encoder_decoder: only true"),
    ("t5", {"is_causal": False}, "is_causal: not supported"),
    ("gpt2", {"is_causal": False}, "is_causal: only true"),
    ("gpt2", {"n_embd": None}, "n_embd is missing"),
    ("gpt2", {"n_embd": "64"}, 'n_embd: must be a whole number .*, not "64"'),
    ("gpt2", {"n_inner": 2**17 + 1}, "feed-forward size is 131073"),
    ("gpt2", {"vocab_size": 2**20 + 1}, "vocabulary is 1048577"),
    ("qwen2", {"rope_scaling": "yarn"}, "rope_scaling must be an object"),
    ("qwen2", {"rope_parameters": {"full_attention": {}}}, "full_attention: not supported"),
    ("marian", {"share_encoder_decoder_embeddings": False}, "share_encoder_decoder_embeddings"),
]


class Variants(CommandTest):
    def score(self, family, **changes):
        model = self.copy_fixture(family, **changes)
        command = ("generate", "-m", model, "--raw", "--beams", 2, "--dtype", "f32", "--threads", 1)
        return self.run_json(*command, default_case(family)["inputs"][0])[0]["score"]

    def test_what_is_not_supported_is_refused_by_name(self):
        for family, changes, says in REFUSED:
            with self.subTest(family=family, changes=changes):
                model = self.copy_fixture(family, **changes)
                self.assert_refused("generate", "-m", model, "text", says=says)

    def test_transformers_5_names_the_same_rotations(self):
        moved = {"rope_parameters": SCALING | {"rope_theta": LLAMA["rope_theta"]}}
        score = self.score("llama", rope_scaling=None, rope_theta=None, **moved)
        self.assertEqual(score, self.score("llama"))
        self.assertNotEqual(score, self.score("llama", rope_scaling=None))

    def test_linear_scaling_stretches_every_wavelength(self):
        score = self.score("llama", rope_scaling={"type": "linear", "factor": SCALING["factor"]})
        all_long = SCALING | {"original_max_position_embeddings": 1}
        self.assertEqual(score, self.score("llama", rope_scaling=all_long))
        self.assertNotEqual(score, self.score("llama"))

    def test_other_names_of_a_key_come_first_as_in_transformers(self):
        shorter = SCALING | {"original_max_position_embeddings": 16}
        for family, other, usual in [
            ("gpt2", {"num_attention_heads": 1}, {"n_head": 1}),
            ("bart", {"num_attention_heads": 1}, {"encoder_attention_heads": 1}),
            ("llama", {"original_max_position_embeddings": 16}, {"rope_scaling": shorter}),
        ]:
            with self.subTest(family):
                self.assertEqual(self.score(family, **other), self.score(family, **usual))
                self.assertNotEqual(self.score(family, **other), self.score(family))

    def test_sinusoids_count_from_the_padding_token(self):
        """The score is that of Transformers 5.27."""
        model, case = self.copy_fixture("nllb", pad_token_id=3), default_case("nllb")
        command = ("translate", "-m", model, "--raw", "--beams", 2, "--threads", 1, *case["args"])
        score = self.run_json(*command, case["inputs"][0])[0]["score"]
        self.assertAlmostEqual(score, -0.4032774, delta=2e-5)

    def test_transformers_5_calls_an_untied_head_tied(self):
        score = self.score("madlad", tie_word_embeddings=True, scale_decoder_outputs=False)
        self.assertEqual(score, self.score("madlad"))
        self.assertNotEqual(score, self.score("madlad", tie_word_embeddings=True))


if __name__ == "__main__":
    unittest.main()
