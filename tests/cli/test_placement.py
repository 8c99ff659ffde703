"""What the planner chooses, and that the executor runs it."""

import re
import unittest

from harness import FIXTURES, CommandTest, default_case

CASE = default_case("bart")
SUMMARISE = ("generate", "-m", FIXTURES / "bart", "--dtype", "f32", *CASE["inputs"])
SUMMARIES = [result["tokens"] for result in CASE["results"]]


class Choices(CommandTest):
    def shape_of(self, model, devices, *flags):
        """Each replica's devices, sorted."""
        (self.plan,) = self.run_json("plan", "-m", model, "--devices", devices, *flags)
        self.stages = [stage for replica in self.plan["replicas"] for stage in replica["stages"]]
        return sorted(sorted(s["device"] for s in r["stages"]) for r in self.plan["replicas"])

    def test_replicas_where_the_model_is_small_and_pipelines_where_it_is_not(self):
        small, large = self.nllb_shape(1024, 12, 4096), self.nllb_shape(2048, 24, 8192)
        self.assertEqual(self.shape_of(small, "a100,a100"), [["a100"], ["a100"]])
        self.assertEqual(self.shape_of(large, "t4=5GiB,t4=5GiB"), [["t4", "t4"]])
        self.assertEqual(self.shape_of(large, "t4,t4,t4,t4", "--stages", 2), [["t4", "t4"]] * 2)

    def test_the_encoder_is_cut_apart_from_the_decoder(self):
        self.shape_of(self.nllb_shape(2048, 24, 8192), "t4,t4", "--stages", 2, "--beams", 4)
        for stage in self.stages:
            self.assertLessEqual({"encoder", "decoder"}, {name[:7] for name in stage["layers"]})

    def test_a_faster_card_gets_more_of_the_work(self):
        self.shape_of(self.nllb_shape(2048, 24, 8192), "t4,a100", "--stages", 2)
        weights = {stage["device"]: stage["bytes"]["weights"] for stage in self.stages}
        self.assertGreater(weights["a100"], 4 * weights["t4"])

    def test_a_device_that_would_not_help_is_left_out(self):
        self.assertEqual(self.shape_of(self.nllb_shape(1024, 12, 4096), "h100,mx450"), [["h100"]])

    def test_a_useless_part_of_a_card_is_left_out(self):
        model = self.nllb_shape(1024, 12, 4096)
        self.assertEqual(self.shape_of(model, "cuda:0@t4=1MiB,cuda:0@t4"), [["cuda:0"]])

    def test_latency_uses_the_fastest_card_alone(self):
        model = self.nllb_shape(2048, 24, 8192)
        self.assertEqual(self.shape_of(model, "t4,a100", "--objective", "latency"), [["a100"]])

    def test_for_latency_the_head_goes_to_the_fast_one_of_many_cards(self):
        model, slow = self.nllb_shape(2048, 24, 8192), ["t4=2560MiB"] * 4
        for place in range(5):
            devices = ",".join([*slow[:place], "a100=2560MiB", *slow[place:]])
            self.shape_of(model, devices, "--objective", "latency", "--stages", 5)
            self.assertEqual([s["device"] for s in self.stages if "head" in s["layers"]], ["a100"])

    def test_the_cpu_takes_what_a_small_card_cannot(self):
        model = self.nllb_shape(1024, 12, 4096)
        self.assertEqual(self.shape_of(model, "t4=1200MiB,cpu=2GiB"), [["cpu", "t4"]])

    def test_each_suggestion_fits_and_is_the_smallest(self):
        model = self.nllb_shape(1024, 12, 4096)
        plan = ("plan", "-m", model, "--dtype", "f32", "--beams", 16, "--devices", "t4=3300MiB")
        self.assert_refused(*plan, says=r"--dtype f16.*1 more GPU like t4", status=3)
        offers = re.findall(r"(--[\w-]+) (\d+)", self.errors)
        self.assertEqual([flag for flag, _ in offers], ["--max-new-tokens", "--beams"])
        for flag, value in offers:
            self.run_command(*plan, flag, value)
            self.run_command(*plan, flag, int(value) + 1, status=3)
        self.run_command(*plan, "--dtype", "f16")
        self.run_command(*plan, "--devices", "t4=3300MiB,t4=3300MiB")

    def test_a_refusal_offers_the_most_precise_dtype_that_fits(self):
        plan = ("plan", "-m", self.nllb_shape(1024, 12, 4096), "--devices")
        for devices, dtype in (
            ("cpu=1700MiB", "bf16"),
            ("cpu=1GiB", "int8"),
            ("t4=1300MiB", "int8"),
        ):
            self.assert_refused(*plan, devices, says=f"--dtype {dtype}", status=3)
            self.assertEqual(self.errors.count("--dtype"), 1)
            self.run_command(*plan, devices, "--dtype", dtype)

    def test_links_may_skip_stages(self):
        stages = ["encoder.0", "decoder.0", "encoder.1/decoder.1", "head"]
        devices = ",".join(f"cpu[{layers}]" for layers in stages)
        results = self.run_json(*SUMMARISE, "--devices", devices, "--threads", 4)
        self.assertEqual([result["tokens"] for result in results], SUMMARIES)


if __name__ == "__main__":
    unittest.main()
