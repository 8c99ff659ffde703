import unittest

from harness import FIXTURES, GIB, ROOT, CommandTest

NLLB_3B_PARAMETERS = 3_344_863_232
GUARD_BYTES = 256


class Plans(CommandTest):
    def plan(self, *arguments):
        (plan,) = self.run_json("plan", *arguments)
        for stage in (stage for replica in plan["replicas"] for stage in replica["stages"]):
            self.assertEqual(sum(stage["bytes"].values()), stage["total_bytes"])
            self.assertLessEqual(stage["total_bytes"], stage["capacity_bytes"])
        return plan, plan["replicas"][0]["stages"]

    def test_the_shipped_deployment_holds_each_layer_and_weight_once(self):
        model = self.nllb_shape(2048, 24, 8192)
        plan, stages = self.plan("-c", ROOT / "configs/nllb-3.3b-2xt4.cfg", "-m", model)
        self.assertEqual(plan["dtype"], "f16")
        self.assertEqual([stage["device"] for stage in stages], ["cuda:0", "cuda:1"])
        layers = [f"{side}.{i}" for side in ("encoder", "decoder") for i in range(24)] + ["head"]
        self.assertCountEqual(stages[0]["layers"] + stages[1]["layers"], layers)
        weights = sum(stage["bytes"]["weights"] for stage in stages)
        self.assertAlmostEqual(weights / (2 * NLLB_3B_PARAMETERS), 1, delta=0.002)
        cache = sum(stage["bytes"]["cache"] for stage in stages)
        self.assertEqual(
            cache, plan["replicas"][0]["limits"]["cache_tokens"] * 196_608 + 24 * GUARD_BYTES
        )

    def test_time_is_balanced_and_not_bytes(self):
        model = self.nllb_shape(2048, 24, 8192)
        _, stages = self.plan("-m", model, "--devices", "t4,t4", "--beams", 4)
        self.assertEqual(len(stages), 2)
        self.assertLess(max(stage["predicted_time_share"] for stage in stages), 0.53)
        self.assertGreater(stages[0]["total_bytes"], 1.2 * stages[1]["total_bytes"])

    def test_a_small_card_gets_fewer_layers(self):
        model = self.nllb_shape(2048, 24, 8192)
        _, stages = self.plan("-m", model, "--devices", "t4=2GiB,t4", "--stages", 2)
        (small,) = (stage for stage in stages if stage["capacity_bytes"] == 2 * GIB)
        self.assertLess(len(small["layers"]), 14)

    def test_stages_on_one_device_share_its_cap(self):
        _, stages = self.plan("-m", FIXTURES / "bart", "--devices", "cpu=64MiB", "--stages", 3)
        self.assertEqual(sum(stage["capacity_bytes"] for stage in stages), 64 * 2**20)
        self.assertEqual(len(stages), 3)

    def test_the_shortfall_is_what_it_takes_to_fit(self):
        model = self.nllb_shape(1024, 12, 4096)
        arguments = ("plan", "-m", model, "--devices")
        self.assert_refused(*arguments, "t4=1500MiB", says=r"it is [\d.]+ MiB short", status=3)
        shortfall = float(self.errors.split("it is ")[1].split()[0])
        self.run_command(*arguments, f"t4={1500 + shortfall + 0.1}MiB")
        self.run_command(*arguments, f"t4={1500 + shortfall - 0.1}MiB", status=3)

    def test_the_dtype_is_never_lowered_to_fit(self):
        model = self.nllb_shape(2048, 24, 8192)
        arguments = ("plan", "-m", model, "--devices", "t4=12GiB", "--dtype")
        self.assert_refused(*arguments, "f32", says="does not fit", status=3)
        self.assert_refused(*arguments, "bf16", says="t4 cannot run bf16")

    def test_every_shipped_config_is_valid(self):
        configs = list((ROOT / "configs").glob("*.cfg"))
        self.assertGreater(len(configs), 2)
        for config in configs:
            output = self.run_command("plan", "-c", config, "-m", FIXTURES / "bart")
            self.assertIn("stage 1 on", output)

    def test_flags_override_the_config_in_either_order(self):
        config = ("-c", ROOT / "configs/nllb-1.3b-2xt4.cfg")
        flags = ("-m", FIXTURES / "nllb", "--stages", 1, "--beams", 2)
        for arguments in (config + flags, flags + config):
            plan, stages = self.plan(*arguments)
            self.assertEqual((len(stages), plan["replicas"][0]["limits"]["beams"]), (1, 2))


if __name__ == "__main__":
    unittest.main()
