"""Sums up meson's test logs. A skipped test, or a build without simulation tests, is a failure."""

import json
import sys
from pathlib import Path


def main() -> int:
    passed = 0
    problems = []
    for build in sys.argv[1:]:
        log = Path(build, "meson-logs/testlog.json").read_text()
        tests = [json.loads(line) for line in log.splitlines()]
        passed += sum(test["result"] == "OK" for test in tests)
        problems += [
            f"{test['name']}: {test['result']}" for test in tests if test["result"] != "OK"
        ]
        if not any("sim" in test["name"].split(" / ")[0] for test in tests):
            problems.append(f"{build} ran no simulation test")
    for problem in problems:
        print(problem)
    print(f"{passed} passed, {len(problems)} failed")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
