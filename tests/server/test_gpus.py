"""The server on two simulated GPUs."""

import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ServerTest, wait_until
from translating import QUEUE, SHORT, SHORT_BODY, SOURCES, TARGETS, TO_FRENCH, head, reply_on

TWO_GPUS = (*TO_FRENCH, "--devices", "cuda:0,cuda:1", "--dtype", "f32")
PIPELINE = (*TWO_GPUS, "--stages", 2)
VISIBLE = {"CUDA_VISIBLE_DEVICES": "0,1"}


CAUSE = "GPU 1 has fallen off the bus"


class Gpus(ServerTest):
    def start_with_a_switch(self, *arguments):
        """The server, and a file whose appearance loses GPU 1."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        switch = Path(folder.name) / "lose"
        return self.start(*arguments, environment=VISIBLE | {"CUDASIM_LOSE": f"1:{switch}"}), switch

    def test_it_translates_and_reports_each_card(self):
        server = self.start(*PIPELINE, environment=VISIBLE)
        with ThreadPoolExecutor(4) as pool:
            replies = pool.map(
                lambda text: server.post("/translate", {"source": text}), SOURCES[:4]
            )
            self.assertEqual([reply.json["translation"][0] for reply in replies], TARGETS[:4])
        stages = server.get("/plan").json["replicas"][0]["stages"]
        self.assertEqual({stage["device"] for stage in stages}, {"cuda:0", "cuda:1"})
        metrics = server.metrics()
        for index, stage in enumerate(stages):
            used = stage["live"]["device_used_bytes"]
            self.assertGreater(used, stage["bytes"]["weights"] + stage["bytes"]["cache"])
            labels = f'{{replica="0",stage="{index}",device="{stage["device"]}"}}'
            self.assertEqual(metrics["layerspan_stage_device_used_bytes" + labels], used)

    def test_a_lost_gpu_fails_requests_turns_health_red_and_ends_the_process(self):
        key = {"X-API-Key": "key"}
        flags = ("--api-key", "key", "--client-timeout", 600, "--drain-timeout", 600)
        server, switch = self.start_with_a_switch(*PIPELINE, *flags)
        with server.socket() as late:  # keeps it from exiting
            late.sendall(head("X-API-Key: key", length=len(SHORT_BODY)))
            wait_until(
                lambda: f"\n{QUEUE} 0" not in server.get("/metrics", key).body.decode(), "it"
            )
            switch.touch()
            self.assert_error(server.post("/translate", SHORT, key), 503, CAUSE)
            server.wait_for_log("stopping")
            self.assert_error(server.post("/translate", SHORT, key), 503, CAUSE)
            self.assert_error(server.get("/health"), 503, "^a device has failed$")
            late.sendall(SHORT_BODY)
            self.assert_error(reply_on(late), 503, CAUSE)
        self.assertEqual(server.wait(), 1)
        self.assertEqual(server.log.count(CAUSE), 1)

    def test_a_gpu_that_is_lost_while_stopping_is_a_failure_too(self):
        server, switch = self.start_with_a_switch(*PIPELINE, "--client-timeout", 600)
        with server.socket() as late:
            late.sendall(head(length=len(SHORT_BODY)))
            server.wait_for_metric(QUEUE, lambda held: held > 0)
            server.process.terminate()
            server.wait_for_log("stopping")
            switch.touch()
            late.sendall(SHORT_BODY)
            self.assert_error(reply_on(late), 503, CAUSE)
        self.assertEqual(server.wait(), 1)
        self.assertIn(CAUSE, server.log)

    def test_another_replica_carries_on(self):
        server, switch = self.start_with_a_switch(*TWO_GPUS, "--stages", 1)
        self.assertEqual(server.get("/health").json, {"status": "ok"})
        switch.touch()
        for _ in range(2):
            reply = server.post("/translate", {"source": SOURCES[:4]})
            self.assertEqual(reply.json["translation"], TARGETS[:4])
        health = server.get("/health")
        degraded = {"status": "degraded", "replicas": 2, "lost_replicas": 1}
        self.assertEqual((health.status, health.json), (200, degraded))
        metrics = server.metrics()
        self.assertEqual(
            (metrics["layerspan_replicas"], metrics["layerspan_lost_replicas"]), (2, 1)
        )
        replicas = server.get("/plan").json["replicas"]
        failures = {each["stages"][0]["device"]: each["live"]["failure"] for each in replicas}
        self.assertIsNone(failures["cuda:0"])
        self.assertIn(CAUSE, failures["cuda:1"])
        self.assertEqual(server.log.count(CAUSE), 1)

    def test_a_failed_warm_up_is_never_ready(self):
        failing = VISIBLE | {"CUDASIM_FAIL": "cudaGraphLaunch:1"}
        server = self.start(*PIPELINE, environment=failing, wait=False)
        self.assertEqual(server.wait(), 1)
        self.assertNotIn("ready", server.log)


if __name__ == "__main__":
    unittest.main()
