"""Runs a job on CPU stages and compares its peak resident memory with its plan.

Example: memory_against_plan.py translate -m MODEL --devices cpu=9GiB,cpu=9GiB --from ... -i FILE
Exits with 1 if the job fails or takes more than the plan said.
"""

import json
import resource
import subprocess
import sys

from loaded_command import PROGRAM

MIB = 2**20


def plan_flags(flags: list[str]) -> list[str]:
    """Without those that only say what to read."""
    at = flags.index("-i")
    return [flag for flag in flags[:at] + flags[at + 2 :] if flag not in ("--whole", "--raw")]


def main() -> int:
    if "-i" not in sys.argv:
        sys.exit(__doc__)
    plan = json.loads(
        subprocess.check_output([PROGRAM, "plan", "--json", *plan_flags(sys.argv[2:])])
    )
    stages = [stage["total_bytes"] for replica in plan["replicas"] for stage in replica["stages"]]
    subprocess.run([PROGRAM, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    planned = sum(stages) + plan["host_bytes"]
    parts = " + ".join(f"{size / MIB:.0f}" for size in stages)
    print(f"planned {planned / MIB:.0f} MiB: stages {parts}, host {plan['host_bytes'] / MIB:.0f}")
    print(f"peak resident {peak / MIB:.0f} MiB")
    return int(peak > planned)


if __name__ == "__main__":
    sys.exit(main())
