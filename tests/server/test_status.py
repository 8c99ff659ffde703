"""/languages, /plan and /metrics."""

import json
import re
import subprocess
import unittest

from harness import PROGRAM, ServerTest
from translating import CASE, SOURCES, TO_FRENCH

SAMPLE = re.compile(r'([a-z_]+)(\{[a-z]+="[^"\\]*"(,[a-z]+="[^"\\]*")*\})? [-+.e\d]+')
TWO_STAGES = (*TO_FRENCH, "--devices", "cpu", "--stages", 2)


class Status(ServerTest):
    arguments = TWO_STAGES

    def test_languages(self):
        reply = self.server.get("/languages").json
        self.assertEqual(
            (reply["default_source"], reply["default_target"]), ("eng_Latn", "fra_Latn")
        )
        by_code = {language["code"]: language for language in reply["languages"]}
        self.assertEqual((len(by_code), len(reply["languages"])), (202, 202))
        french = {"code": "fra_Latn", "tag": "fr", "name": "French", "right_to_left": False}
        self.assertEqual(by_code["fra_Latn"].pop("native_name").lower(), "français")
        self.assertEqual(by_code["fra_Latn"], french | {"source": True, "target": True})
        self.assertTrue(by_code["heb_Hebr"]["right_to_left"])

    def test_the_plan_is_the_commands_with_live_figures(self):
        command = [PROGRAM, "plan", *map(str, TWO_STAGES), "--json"]
        planned = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        self.server.post("/translate", {"source": SOURCES})
        plan = self.server.get("/plan").json
        self.assertEqual(set(plan), {*planned, "model", "live"})
        model = {"name": "nllb", "translates": True, "has_encoder": True}
        model |= {"needs_source": True, "generates": False, "chats": False}
        self.assertEqual(plan["model"], model | {"positions": 128})
        for name in ("uptime_seconds", "host_bytes", "output_tokens"):
            self.assertGreater(plan["live"].pop(name), 0)
        self.assertEqual(plan["live"], {"running_sentences": 0, "waiting_sentences": 0})
        (replica,) = plan["replicas"]
        self.assertEqual((len(replica["stages"]), replica["live"]), (2, {"failure": None}))
        for stage in replica["stages"]:
            self.assertGreater(stage["live"].pop("busy_seconds"), 0)
            idle = {"used_cache_tokens": 0, "device_used_bytes": None}
            self.assertEqual(
                stage["live"], idle | {"cache_tokens": replica["limits"]["cache_tokens"]}
            )

    def test_metrics_count_what_was_served(self):
        server = self.start(*TWO_STAGES)
        for body in ({"source": SOURCES}, {}, {}):
            server.post("/translate", body)
        server.get("/absent")
        metrics = server.metrics()
        expected = {
            'requests_total{route="/translate",status="200"}': 1,
            'requests_total{route="/translate",status="400"}': 2,
            'requests_total{route="other",status="404"}': 1,
            'request_duration_seconds_bucket{route="/translate",le="300"}': 3,
            'request_duration_seconds_bucket{route="/translate",le="+Inf"}': 3,
            'request_duration_seconds_count{route="/translate"}': 3,
            "sentences_total": len(SOURCES),
            "output_tokens_total": sum(len(result["tokens"]) for result in CASE["results"]),
            "cancelled_requests_total": 0,
            "queue_bytes": 0,
            "replicas": 1,
            "lost_replicas": 0,
        }
        self.assertEqual({name: metrics[f"layerspan_{name}"] for name in expected}, expected)
        for index, stage in enumerate(server.get("/plan").json["replicas"][0]["stages"]):
            labels = f'{{replica="0",stage="{index}",device="cpu"}}'
            self.assertEqual(
                metrics["layerspan_stage_planned_bytes" + labels], stage["total_bytes"]
            )
            self.assertGreater(metrics["layerspan_stage_busy_seconds_total" + labels], 0)

    def test_metrics_are_in_prometheus_format(self):
        reply = self.server.get("/metrics")
        self.assertRegex(reply.headers["Content-Type"], r"^text/plain; version=0\.0\.4")
        families = []
        for line in reply.body.decode().splitlines():
            if line.startswith("# TYPE "):
                families.append(line.split()[2])
            elif not line.startswith("# HELP "):
                name = SAMPLE.fullmatch(line)[1]
                self.assertRegex(name, f"^{families[-1]}(_bucket|_sum|_count)?$")
        self.assertEqual(len(families), len(set(families)))


if __name__ == "__main__":
    unittest.main()
