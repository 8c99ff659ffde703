"""Runs a scenario again and again, with another of its calls failing each time.

FAULT_SWEEP says which calls:

    sample  every eighth of the sites
    sites   the first call from each site, which is a call's three innermost frames
    stacks  the first, second and last call from each stack, and the first with a lasting fault
    all     every call, and the first from each stack with a lasting fault
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
PROGRAM = os.environ.get("LAYERSPAN", str(ROOT / "build/tests/faults/layerspan-faulty"))
SWEEP = os.environ.get("FAULT_SWEEP", "sites")
SITE_FRAMES = 3
HANG_SECONDS = 120


@dataclass(frozen=True)
class Fault:
    """With no `cause`, nothing is made to fail."""

    variables: dict[str, str] = field(default_factory=dict)
    cause: str = ""  # a pattern that the error message must hold
    function: str = ""
    stack: str = ""

    def describe(self) -> str:
        calls = [f"{int(address, 16) - 1:x}" for address in self.stack.split(",") if address]
        command = ["addr2line", "-fisp", "-e", PROGRAM, *calls[:8]]
        frames = subprocess.check_output(command, text=True, input="")
        settings = " ".join(f"{name}={value}" for name, value in self.variables.items())
        return f"{self.function} with {settings}\n{frames}"


@dataclass
class Trial:
    """One run of a scenario, in an empty folder."""

    folder: Path
    fault: Fault
    shared: Path  # outlives the trial, and has the measured rates

    def environment(self, with_fault: bool = True) -> dict[str, str]:
        ours = {
            "HF_HOME": str(self.folder / "hub"),
            "HF_HUB_OFFLINE": "1",
            "XDG_CACHE_HOME": str(self.shared),
            "OMP_WAIT_POLICY": "passive",
        }
        gpus = {} if "LAYERSPAN_CUDA_MODULE" in os.environ else {"CUDA_VISIBLE_DEVICES": ""}
        fault = {"FAULT_LOG": str(self.shared / "calls"), **self.fault.variables}
        return {**os.environ, **ours, **gpus, **(fault if with_fault else {})}

    def run(
        self, *arguments: object, stdin: str = "", with_fault: bool = True, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        """Runs the command, and requires that it succeeds or ends well."""
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=self.folder,
            env=self.environment(with_fault) | variables,
            timeout=HANG_SECONDS,
        )
        assert done.returncode == 0 or (with_fault and self.fault.cause), done.stderr
        self.check_ending(done.returncode, done.stderr)
        return done

    def check_ending(self, status: int, errors: str) -> None:
        assert not re.search("Sanitizer|runtime error:|^cudasim:", errors, re.MULTILINE), errors
        assert status in (0, 1, 2), f"exit status {status}\n{errors}"
        if status:
            assert re.search(self.fault.cause, errors), f"the cause is not named:\n{errors}"


Scenario = Callable[[Trial], None]


def same_lines(*arguments: object, stdin: str = "") -> Scenario:
    """A command prints what it does without a fault, or some whole lines of that and an error."""
    clean: list[str] = []

    def scenario(trial: Trial) -> None:
        done = trial.run(*arguments, stdin=stdin)
        lines = done.stdout.splitlines(keepends=True)
        if not trial.fault.cause:
            clean[:] = lines
        assert clean, "nothing to compare"
        assert lines == (clean[: len(lines)] if done.returncode else clean), done.stdout

    return scenario


class Sweep:
    """Use it in a `with` block. A site is tried once, in the first scenario that reaches it."""

    def __enter__(self) -> "Sweep":
        self.shared = Path(tempfile.mkdtemp(prefix="layerspan-faults-"))
        self.seen: set[str] = set()
        return self

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self.shared)

    def attempt(self, scenario: Scenario, fault: Fault) -> list[str]:
        """The lines that the program logged."""
        log = self.shared / "calls"
        log.write_text("")
        with tempfile.TemporaryDirectory(dir=self.shared) as folder:
            scenario(Trial(Path(folder), fault, self.shared))
        return log.read_text().splitlines()

    def faults_of(self, scenario: Scenario) -> list[Fault]:
        """Those of the host that no earlier scenario had. Call it alone to leave them out."""
        # Calls that only one run makes, as to measure rates that are then cached, would not strike.
        first, second = (Counter(self.attempt(scenario, Fault())) for _ in range(2))
        faults = []
        for line, count in (first & second).items():
            function, number, stack = line.split()
            site = stack if SWEEP in ("stacks", "all") else str(stack.split(",")[:SITE_FRAMES])
            if site in self.seen:
                continue
            self.seen.add(site)
            cause = f"{os.strerror(int(number))}|out of (host )?memory|cannot start a thread"
            some = {"all": range(1, count + 1), "stacks": {1, min(2, count), count}}
            settings = [{"FAULT_AT": f"{function}:{stack}:{nth}"} for nth in some.get(SWEEP, [1])]
            if SWEEP in some:
                settings.append({"FAULT_AT": f"{function}:{stack}:1", "FAULT_LASTS": "1"})
            faults += [Fault(variables, cause, function, stack) for variables in settings]
        return faults

    def run(self, name: str, scenario: Scenario, faults: Iterable[Fault] | None = None) -> None:
        """Tries the host's faults, or the given ones, and reports every one that ends badly."""
        chosen = list(self.faults_of(scenario) if faults is None else faults)
        struck, bad = 0, 0
        for number, fault in enumerate(chosen):
            if SWEEP == "sample" and number % 8 and struck:
                continue
            try:
                struck += bool(self.attempt(scenario, fault) or not fault.stack)
            except (AssertionError, OSError, subprocess.TimeoutExpired) as problem:
                bad += 1
                print(f"--- {fault.describe()}{str(problem)[:1500]}", file=sys.stderr)
        print(f"{name}: {struck + bad} faults struck, {bad} ended badly", flush=True)
        assert struck and not bad
