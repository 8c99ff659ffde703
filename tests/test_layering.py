"""Includes go one way, and family names stay in their folder."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNTIME = """include config hub checkpoint tokenizer text model tape decode schedule ranks
transport plan report execute train engine server cli python"""
ORDER = ["base", "kernels", "partition", *(f"runtime/{name}" for name in RUNTIME.split())]
PLUMBING = ["base/clock.h", "base/json_safe.h", "base/text_stream.h"]
OUTSIDERS = {
    "runtime/server": ["runtime/server/", "runtime/include/"],
    "runtime/cli": ["runtime/cli/", "runtime/include/", "runtime/server/server.h"],
    "runtime/python": ["runtime/python/", "runtime/include/"],
}


def sources(folder):
    suffixes = {".c", ".h", ".cc", ".cu", ".cuh"}
    return [path for path in (ROOT / folder).rglob("*") if path.suffix in suffixes]


def includes(path):
    return re.findall(r'^#\s*include "([^"]+)"', path.read_text(), re.MULTILINE)


class Layering(unittest.TestCase):
    def test_every_runtime_folder_has_its_place(self):
        folders = {path.name for path in (ROOT / "runtime").iterdir() if path.is_dir()}
        self.assertEqual(folders, set(RUNTIME.split()))

    def test_includes_go_one_way(self):
        for rank, folder in enumerate(ORDER):
            allowed = OUTSIDERS.get(folder) or [f"{name}/" for name in ORDER[: rank + 1]]
            allowed = [*allowed, *PLUMBING]
            self.assertTrue(sources(folder))
            for path in sources(folder):
                for name in includes(path):
                    with self.subTest(file=str(path.relative_to(ROOT)), include=name):
                        self.assertTrue(name.startswith(tuple(allowed)))

    def test_only_tables_name_families(self):
        tables = (ROOT / "runtime/model/families", ROOT / "runtime/tokenizer")
        names = ("nllb_batch.c", "nllb_serve.c", "original_flags.h")
        stand_ins = [ROOT / "runtime/cli" / name for name in names]
        for path in (path for folder in ORDER for path in sources(folder)):
            if path.parent not in tables and path not in stand_ins:
                code = re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text(), flags=re.DOTALL)
                self.assertNotRegex(
                    code.lower(), r"nllb|m2m|bart|gpt|\bt5|madlad|llama|qwen|marian", path
                )


if __name__ == "__main__":
    unittest.main()
