"""Several ranks give what one process gives."""

import json
import os
import signal
import unittest

from launching import (
    CASE,
    FIXTURES,
    ROOT,
    TO_FRENCH,
    Job,
    RanksTest,
    ask_translation,
    read_reply,
)


def placement(plan):
    return [[(s["device"], s["rank"]) for s in replica["stages"]] for replica in plan["replicas"]]


class Cpu(RanksTest):
    def test_pipelines_give_the_tokens_of_transformers(self):
        for family, ranks in (("nllb", 2), ("nllb", 3), ("t5", 3), ("gpt2", 2), ("llama", 3)):
            with self.subTest(family, ranks=ranks):
                self.assert_tokens(family, "--stages", ranks, ranks=ranks)

    def test_any_rank_may_start_or_end_a_pass(self):
        for devices in (
            "cpu:2[encoder.0],cpu:0[encoder.1 decoder.0],cpu:1[decoder.1-2 head]",
            "cpu:1[decoder.0-2 head],cpu:2[encoder.0-1]",
            "cpu:1[encoder.0],cpu:2[decoder.0-1],cpu:1[encoder.1 decoder.2],cpu:0[head]",
            "cpu:1[encoder.0-1 decoder.0-2 head],cpu:2[encoder.0-1 decoder.0-2 head]",
        ):
            with self.subTest(devices):
                self.assert_tokens("nllb", "--devices", devices, ranks=3)

    def test_hosts_in_network_namespaces(self):
        for count in (2, 3):
            with self.subTest(hosts=count):
                hosts = self.make_hosts(count)
                self.assert_tokens("nllb", "--stages", count, ranks=hosts)
                text = self.run_command("plan", *TO_FRENCH, "--stages", count, ranks=hosts)
                self.assertIn(f"rank {count - 1} (host{count - 1}) has cpu:{count - 1}", text)
                self.assertIn("ms measured", text)
                self.assertNotIn("\033", text)
                self.doCleanups()
                self.setUp()

    def test_a_saved_plan_replays(self):
        flags = ("--stages", 2, "--save", "saved.cfg")
        (plan,) = self.run_json("plan", *TO_FRENCH, *flags, ranks=2)
        (replay,) = self.run_json("plan", "-c", "saved.cfg", ranks=2)
        self.assertCountEqual(placement(plan)[0], [("cpu:0", 0), ("cpu:1", 1)])
        self.assertEqual(placement(replay), placement(plan))
        (replica,), (replayed,) = plan["replicas"], replay["replicas"]
        for ours, theirs in zip(replica["stages"], replayed["stages"], strict=True):
            self.assertEqual(ours["layers"], theirs["layers"])
        self.assertEqual({link["transport"] for link in replica["links"]}, {"mpi"})
        self.assert_refused("plan", "-c", "saved.cfg", says="needs `mpirun -n 2`")

    def test_ranks_on_a_host_share_out_its_cores_and_memory(self):
        def stages(*flags, **options):
            (plan,) = self.run_json("plan", *TO_FRENCH, *flags, **options)
            return [stage for replica in plan["replicas"] for stage in replica["stages"]]

        (whole,), parts = stages(), stages("--stages", 2, ranks=2)
        self.assertEqual(sum(part["threads"] for part in parts), max(whole["threads"], 2))
        self.assertLess(max(p["capacity_bytes"] for p in parts), 0.75 * whole["capacity_bytes"])
        self.assertEqual(
            [p["threads"] for p in stages("--stages=2", "--threads=6", ranks=2)], [3, 3]
        )

    def test_only_a_binding_that_the_user_chose_is_kept(self):
        if len(cpus := os.sched_getaffinity(0)) < 2:
            self.skipTest("one processor cannot show a binding")
        chosen = ["--bind-to", "hwthread:overload-allowed"]
        if not self.has_open_mpi_4():
            chosen += ["-x", "LAYERSPAN_KEEP_BINDING=1"]
        for flags in ([], chosen):
            job = Job(self, 2, "serve", *TO_FRENCH, "--port", 0, launcher_flags=flags)
            job.connect()
            self.assertEqual(len(os.sched_getaffinity(job.pid(1))), 1 if flags else len(cpus))
            os.kill(job.pid(0), signal.SIGTERM)
            self.assertEqual(job.wait(), 0, job.log)

    def test_a_rank_stays_on_the_processors_of_its_launcher(self):
        if len(cpus := os.sched_getaffinity(0)) < 2:
            self.skipTest("one processor cannot show a binding")
        # Open MPI 4 gives the first rank the machine's first core, wherever mpirun is confined.
        self.addCleanup(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, {max(cpus)})
        job = Job(self, 2, "serve", *TO_FRENCH, "--port", 0)
        job.connect()
        self.assertEqual(
            [os.sched_getaffinity(job.pid(rank)) for rank in (0, 1)], [{max(cpus)}] * 2
        )

    def test_serve_answers_and_stops_in_order(self):
        job = Job(self, 3, "serve", *TO_FRENCH, "--port", 0, "--stages", 3)
        connection = job.connect()
        for rank in (1, 2):  # as Slurm does, but rank 0 alone decides when to stop
            os.kill(job.pid(rank), signal.SIGTERM)
        ask_translation(connection, CASE["inputs"][0])
        status, reply = read_reply(connection)
        alone = self.run_command("translate", *TO_FRENCH, CASE["inputs"][0])
        self.assertEqual((status, reply["translation"]), (200, [alone.strip()]))
        os.kill(job.pid(0), signal.SIGTERM)
        self.assertEqual(job.wait(), 0, job.log)
        self.assertEqual(job.log.count("listening on"), 1)

    def test_bench_and_its_trace_time_the_stages_of_other_ranks(self):
        work = ("--requests", 8, "--rounds", 1, "--output-tokens", 4, "--trace", "trace.json")
        (result,) = self.run_json("bench", "-m", FIXTURES / "gpt2", "--stages", 2, *work, ranks=2)
        self.assertCountEqual([stage["device"] for stage in result["stages"]], ["cpu:0", "cpu:1"])
        self.assertTrue(all(stage["busy_share"] > 0 for stage in result["stages"]))
        trace = json.loads((self.folder / "trace.json").read_text())
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        self.assertIn("link 0 -> 1: mpi", names.values())
        used = {names[event["tid"]] for event in events if event["ph"] == "X"}
        self.assertEqual(used, set(names.values()))

    def test_finetune_gives_the_losses_and_weights_of_one_process(self):
        t5 = ("-m", FIXTURES / "t5", "--raw")
        for number, (model, ranks, flags) in enumerate(
            (
                (TO_FRENCH, 3, ("--stages", 3)),
                ((*TO_FRENCH, "--lora", 4), 2, ("--replicas", 2)),
                (t5, 2, ("--stages", 2)),
            )
        ):
            with self.subTest(flags):
                alone, together = f"alone{number}", f"together{number}"
                expected = self.train(*model, "--threads", 1, "-o", alone)
                self.assert_close(self.train(*model, *flags, "-o", together, ranks=ranks), expected)
                self.assertIn(f"cpu:{ranks - 1}", self.errors)
                after = [
                    self.train("-m", name, *model[2:6], "--threads", 1, "--no-save", steps=1)
                    for name in (together, alone)
                ]
                self.assert_close(*after)

    def test_a_training_plan_spans_ranks(self):
        (plan,) = self.run_json("plan", *TO_FRENCH, "--train", "--stages", 2, ranks=2)
        self.assertCountEqual(placement(plan)[0], [("cpu:0", 0), ("cpu:1", 1)])

    def test_rank_0_alone_prints_and_sets_the_exit_status(self):
        self.assertEqual(self.run_command("--version", ranks=2).count("layerspan"), 1)
        for status, arguments in (
            (2, ("translate", "--beems", 4)),
            (2, ("doctor",)),
            (3, ("translate", *TO_FRENCH, "--devices", "cpu=64KiB", "a")),
        ):
            with self.subTest(arguments):
                self.assertEqual(self.run_command(*arguments, ranks=2, status=status), "")
                self.assertEqual(len(self.messages()), 1, self.errors)

    def test_one_process_does_not_load_mpi(self):
        self.run_command("plan", *TO_FRENCH, LD_DEBUG="files")
        self.assertIn("libhwloc", self.errors)
        self.assertNotIn("libmpi", self.errors)

    def test_the_example_for_two_hosts_plans_a_pipeline_across_them(self):
        config = ("-c", ROOT / "configs/nllb-3.3b-two-hosts.cfg")
        (plan,) = self.run_json("plan", *config, "-m", self.nllb_shape(2048, 24, 8192), ranks=2)
        self.assertCountEqual(placement(plan)[0], [("cuda:0", 0), ("cuda:1", 1)])


class Simulated(RanksTest):
    environment = RanksTest.environment | {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}

    def assert_gpu_tokens(self, devices, *flags, **options):
        stages = ("--devices", devices, "--stages", devices.count(",") + 1)
        limit = ("--context", 32)
        self.assert_tokens("nllb", *stages, *limit, *flags, count=2, **options)

    def test_gpus_are_numbered_through_the_ranks_that_share_them_out(self):
        (plan,) = self.run_json("plan", *TO_FRENCH, "--stages", 4, ranks=3)
        expected = [("cuda:0", 0), ("cuda:1", 0), ("cuda:2", 1), ("cuda:3", 2)]
        self.assertCountEqual(placement(plan)[0], expected)
        self.run_command("plan", *TO_FRENCH, "--devices", "cuda:4", ranks=2, status=2)
        self.assertIn("the ranks together have 4 GPUs", self.errors)

    def test_nccl_joins_gpus_within_and_between_ranks(self):
        for devices, ranks in (("cuda:0,cuda:1,cuda:2", 2), ("cuda:2,cuda:3", 3)):
            with self.subTest(devices):
                self.assert_gpu_tokens(devices, "--transport", "nccl", ranks=ranks)
                self.assertEqual(self.errors, "")

    def test_a_gpu_and_another_host_s_cpu(self):
        self.assert_gpu_tokens("cuda:0,cpu:1", ranks=self.make_hosts(2))

    def test_mpi_takes_over_from_nccl_that_garbles(self):
        self.assert_gpu_tokens("cuda:0,cuda:2", ranks=2, CUDASIM_LINKS="garble")
        (note,) = self.messages()
        self.assertRegex(note, r"NCCL does not work here, so cuda:. -> cuda:. .* damaged")

    def test_nccl_that_hangs_between_ranks_ends_the_job(self):
        gpus = ("--devices", "cuda:0,cuda:2", "--stages", 2, "--transport", "nccl", "--context", 32)
        data = ("--data", self.write("text.txt", "sebu balu\n" * 20), "--no-save")
        for command, transfers_at_start in ((("generate", "sebu"), 3), (("finetune", *data), 6)):
            with self.subTest(command[0]):
                faults = {"CUDASIM_LINKS": f"hang:{transfers_at_start + 1}"}
                faults["LAYERSPAN_LINK_DEADLINE_MS"] = "2000"
                model = ("-m", FIXTURES / "gpt2")
                self.run_command(*command, *model, *gpus, ranks=2, status=1, **faults)
                self.assertIn("delivered nothing for 2 s", self.errors)

    def test_so_it_does_while_a_later_rank_waits_for_mpi(self):
        devices = ("--devices", "cuda:0[decoder.0],cuda:2[decoder.1-3],cpu:2[head]")
        command = ("generate", "-m", FIXTURES / "gpt2", *devices, "--context", 32, "sebu")
        faults = {"CUDASIM_LINKS": "hang:4", "LAYERSPAN_LINK_DEADLINE_MS": "2000"}
        self.run_command(*command, ranks=3, status=1, **faults)
        self.assertIn("from cuda:0 to cuda:2 has delivered nothing for 2 s", self.errors)

    def test_finetune_over_nccl(self):
        common = (*TO_FRENCH, "--no-save", "--dropout", 0)
        expected = self.train(*common, "--devices", "cpu", "--threads", 1, steps=2, pairs=2)
        for shape in ("--stages", "--replicas"):
            with self.subTest(shape):
                gpus = ("--devices", "cuda:0,cuda:2", "--transport", "nccl", shape, 2)
                self.assert_close(self.train(*common, *gpus, steps=2, pairs=2, ranks=2), expected)


if __name__ == "__main__":
    unittest.main()
