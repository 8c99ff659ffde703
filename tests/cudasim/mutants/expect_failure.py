#!/usr/bin/env python3
"""Passes if a test fails for the right reason: expect_failure.py PATTERN COMMAND..."""

import re
import subprocess
import sys


def main(reason: str, *command: str) -> None:
    run = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    print(run.stdout)
    if run.returncode == 0:
        sys.exit("the test passed, so it missed the planted bug")
    if not re.search(reason, run.stdout):
        sys.exit(f"the test failed, but not with /{reason}/")


if __name__ == "__main__":
    main(*sys.argv[1:])
