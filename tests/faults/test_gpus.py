"""On simulated GPUs: each call of CUDA, cuBLASLt, NCCL or the host fails, and cards are lost."""

import json
import os
import shutil
import unittest
from collections import Counter
from dataclasses import replace

from sweep import FIXTURES, SWEEP, Fault, Sweep, Trial, same_lines

DEEP = SWEEP in ("stacks", "all")
CAUSE = "as CUDASIM_FAIL asked|has fallen off the bus"
SITE_FRAMES = 3  # in the module; the first is the stand-in's
TINY = {
    "gpt2": {"n_embd": 16, "n_head": 2, "n_layer": 2, "n_ctx": 32, "n_positions": 32},
    "bart": {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
    | {"encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "max_position_embeddings": 32},
}
MODEL = ("-m", "tiny", "--random-weights", "--threads", 1)
ONE_GPU = ("--devices", "cuda:0")
TWO_GPUS = ("--devices", "cuda:0,cuda:1")
TWO_STAGES = (*TWO_GPUS, "--stages", 2)


class GpuTrial(Trial):
    def environment(self, with_fault=True):
        ours = {"CUDASIM_LEAKS": "1", "CUDASIM_PATIENCE_S": "20", "OPENBLAS_NUM_THREADS": "1"}
        return super().environment(with_fault) | ours | {"XDG_CACHE_HOME": str(self.folder)}

    def check_ending(self, status, errors):
        """A card with no memory left is the one fault that means "does not fit"."""
        no_room = status == 3 and self.fault.function in ("cudaMalloc", "cudaHostAlloc")
        super().check_ending(1 if no_room else status, errors)


def with_tiny_model(family, check, variables):
    def scenario(trial):
        model = trial.folder / "tiny"
        model.mkdir()
        shutil.copy(FIXTURES / family / "tokenizer.json", model)
        config = json.loads((FIXTURES / family / "config.json").read_text())
        (model / "config.json").write_text(json.dumps(config | TINY[family]))
        fault = replace(trial.fault, variables=variables | trial.fault.variables)
        check(GpuTrial(**vars(trial) | {"fault": fault}))

    return scenario


def generating(*options, family="gpt2", **variables):
    command = ("generate", *MODEL, "--json", "--max-new-tokens", 3, "--min-new-tokens", 3)
    return with_tiny_model(family, same_lines(*command, *options, stdin="one\ntwo\n"), variables)


def training(*options, **variables):
    """The steps and the weights are those of a clean run, as far as there are any."""
    command = ("finetune", *MODEL, "--json", "--data", "-", "--steps", 2, "--batch", 2)
    command += ("--context", 16, "--hold-out", 0, "-o", "out", *options)
    clean = {}

    def check(trial):
        done = trial.run(*command, stdin="one two three\n" * 20)
        steps = [json.loads(line) | {"seconds": 0} for line in done.stdout.splitlines()]
        weights = [file.read_bytes() for file in trial.folder.glob("out/*.safetensors")]
        if not trial.fault.cause:
            assert len(steps) == 2 and weights
            clean.update(steps=steps, weights=weights)
        assert steps == clean["steps"][: len(steps) if done.returncode else None], done.stdout
        assert weights == clean["weights"] or (done.returncode and not weights), "other weights"

    return with_tiny_model("gpt2", check, variables)


class GpuSweep(Sweep):
    def logging(self):
        """The simulation writes the log, so only its faults count as having struck."""
        return {"FAULT_LOG": "", "CUDASIM_CALLS": str(self.shared / "calls")}

    def library_faults(self, scenario):
        """A call is tried if its site in the module is new, or the runtime's site behind it."""
        faults = []
        for call, count in Counter(self.attempt(scenario, Fault(self.logging()))).items():
            function, stacks = call.split("@")
            own, program = (stack.split(",") for stack in stacks.split("/"))
            sites = {call} if DEEP else {str(own[:SITE_FRAMES]), program[0]}
            if sites <= self.seen:
                continue
            self.seen |= sites
            turns = {"all": range(1, count + 1), "stacks": {1, count}}.get(SWEEP, [1])
            settings = [{"CUDASIM_FAIL": f"{call}:{turn}"} for turn in turns]
            if DEEP:
                settings.append(settings[0] | {"CUDASIM_FAIL_LASTS": "1"})
            stack = ",".join(program) or "0"
            faults += [Fault(self.logging() | each, CAUSE, function, stack) for each in settings]
        return faults

    def losses(self, scenario):
        """Half way through start-up and twice in the job, or at many moments."""
        counters, faults = self.shared / "counters", []
        self.attempt(scenario, Fault({"FAULT_LOG": "", "CUDASIM_STATS": str(counters)}))
        for gpu in 0, 1:
            launches = json.loads(counters.read_text())[f"launches_on_{gpu}"]
            many = {"all": range(launches), "stacks": range(0, launches, 7)}
            for left in {0, 3, launches // 2, *many.get(SWEEP, [])}:
                losing = self.logging() | {"CUDASIM_LOSE": f"{gpu}:{launches - left}"}
                faults.append(Fault(losing, CAUSE, "a launch", "0"))
        return faults

    def module_faults(self, scenario):
        """The host's. Stacks leave out the module's frames, so its calls differ only by turn."""
        plain = Fault({"LAYERSPAN_CUDA_MODULE": os.environ["LAYERSPAN_CUDA_MODULE"]})
        own = Counter(self.attempt(scenario, Fault())) - Counter(self.attempt(scenario, plain))
        assert own, "no call of the module can fail"
        faults = self.faults_of(scenario)
        for line, count in own.items():
            function, number, stack = line.split()
            site = line if DEEP else function + stack.split(",")[0]
            turns = [] if site in self.seen else range(1, 1 + (count if DEEP else min(count, 4)))
            self.seen.add(site)
            cause = f"{os.strerror(int(number))}|out of (host )?memory"
            for turn in turns:
                at = {"FAULT_AT": f"{function}:{stack}:{turn}"}
                if all(fault.variables != at for fault in faults):
                    faults.append(Fault(at, cause, function, stack))
        return faults


class Gpus(unittest.TestCase):
    def test_each_call_of_a_library(self):
        scenarios = {
            "one GPU": generating(*ONE_GPU),
            "NCCL": generating(*TWO_STAGES),
            "fallback": generating(*TWO_STAGES, CUDASIM_LINKS="garble:2"),
            "encoder": generating(*TWO_STAGES, "--trace", "trace.json", family="bart"),
            "int8": generating(*ONE_GPU, "--dtype", "int8"),
            "timing": generating(*ONE_GPU, LAYERSPAN_CUDA_LINEAR="library"),
            "training": training(*TWO_STAGES),
            "training replicas": training(*TWO_GPUS, "--replicas", 2, "--optimizer-home", "host"),
            "adapters": training(*ONE_GPU, "--lora", 4, "--dtype", "int8"),
        }
        with GpuSweep() as sweep:
            for name, scenario in scenarios.items():
                with self.subTest(name):
                    sweep.run(name, scenario, sweep.library_faults(scenario))

    def test_a_gpu_is_lost(self):
        scenarios = {
            "lost with NCCL": generating(*TWO_STAGES),
            "lost with host memory": generating(*TWO_STAGES, "--transport", "local"),
            "lost replica": generating(*TWO_GPUS, "--stages", 1),
            "lost in training": training(*TWO_STAGES),
            "lost training replica": training(*TWO_GPUS, "--replicas", 2),
        }
        with GpuSweep() as sweep:
            for name, scenario in scenarios.items():
                with self.subTest(name):
                    sweep.run(name, scenario, sweep.losses(scenario))

    def test_each_call_of_the_host(self):
        module = {"LAYERSPAN_CUDA_MODULE": os.environ["FAULTY_CUDA_MODULE"]}
        on_cpus = ("--devices", "cpu,cpu", "--stages", 2)
        scenarios = {
            "host with NCCL": generating(*TWO_STAGES, **module),
            "host in training": training(*TWO_STAGES, **module),
        }
        if DEEP:
            scenarios["host timing"] = generating(
                *ONE_GPU, LAYERSPAN_CUDA_LINEAR="library", **module
            )
        with GpuSweep() as sweep:
            sweep.faults_of(generating(*on_cpus))
            sweep.faults_of(training(*on_cpus))
            for name, scenario in scenarios.items():
                with self.subTest(name):
                    sweep.run(name, scenario, sweep.module_faults(scenario))


if __name__ == "__main__":
    unittest.main()
