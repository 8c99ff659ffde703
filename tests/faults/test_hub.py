"""Every allocation and file operation fails in turn, while a model comes from a hub on loopback."""

import contextlib
import hashlib
import os
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sweep import FIXTURES, Fault, Sweep, same_lines

MODEL = FIXTURES / "gpt2"
FILES = {path.name: path.read_bytes() for path in MODEL.iterdir()}
COMMIT, OLD_COMMIT = "1" * 40, "0" * 40
CACHED = "hub/hub/models--owner--name"
TOKEN = "hf_secret"
GENERATE = ("generate", "--json", "--threads", 1, "--max-new-tokens", 2, "sebu")


def etag(name):
    return hashlib.sha256(FILES[name]).hexdigest()


class PrivateHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        start = int(self.headers.get("Range", "=0").partition("=")[2].rstrip("-"))
        body = FILES.get(name, b"")[start:]
        headers = {"X-Repo-Commit": COMMIT, "Content-Length": len(body)}
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status = 401
        elif name not in FILES:
            status, headers["X-Error-Code"] = 404, "EntryNotFound"
        else:
            status, headers["ETag"] = 206 if start else 200, f'"{etag(name)}"'
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(FILES[name]) - 1}/{len(FILES[name])}"
        self.send_response(status)
        for header, value in headers.items():
            self.send_header(header, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        with contextlib.suppress(ConnectionError):
            self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def cache_commit(cache, commit, names):
    write(cache / "refs/main", commit.encode())
    (cache / "snapshots" / commit).mkdir(parents=True)
    for name in names:
        write(cache / "blobs" / etag(name), FILES[name])
        (cache / "snapshots" / commit / name).symlink_to(f"../../blobs/{etag(name)}")


def leave_remains(cache):
    """An older commit with one of the files, half of another, and rubbish for a third."""
    cache_commit(cache, OLD_COMMIT, ["config.json"])
    write(cache / f"blobs/{etag('model.safetensors')}.incomplete", FILES["model.safetensors"][:999])
    write(cache / f"blobs/{etag('tokenizer.json')}.incomplete", b"rubbish")


class Hub(unittest.TestCase):
    def setUp(self):
        hub = ThreadingHTTPServer(("127.0.0.1", 0), PrivateHub)
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        self.addCleanup(hub.server_close)
        self.addCleanup(hub.shutdown)
        # Empty counts as unset, so the user's own token and cache stay out.
        self.variables = {n: "" for n in os.environ if n.startswith(("HF_", "HUGGING"))}
        self.variables.pop("HF_HOME", None)
        self.variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "*"}
        self.variables["HF_HUB_OFFLINE"] = "0"
        self.sweep = self.enterContext(Sweep())
        self.sweep.faults_of(same_lines(*GENERATE, "-m", MODEL))
        self.sweep.attempt(self.note_result, Fault())

    def note_result(self, trial):
        self.result = trial.run(*GENERATE, "-m", MODEL).stdout

    def generate(self, trial, with_fault=True, **variables):
        """Whether it succeeded."""
        variables = self.variables | variables
        done = trial.run(*GENERATE, "-m", "owner/name", with_fault=with_fault, **variables)
        self.assertEqual(done.stdout, "" if done.returncode else self.result)
        self.assertNotIn(TOKEN, done.stderr)
        return not done.returncode

    def assert_sound(self, cache):
        for path in cache.glob("snapshots/*/*"):
            self.assertTrue(path.read_bytes() == FILES[path.name], path)
        for path in cache.glob("blobs/" + "?" * 64):
            self.assertEqual(hashlib.sha256(path.read_bytes()).hexdigest(), path.name)
        for path in cache.glob("refs/main"):
            self.assertIn(path.read_text(), (COMMIT, OLD_COMMIT))
        self.assertFalse({path.name for path in cache.glob(".no*/*/*")} & FILES.keys())

    def sweep_download(self, name, prepare, **variables):
        def scenario(trial):
            write(trial.folder / "hub/token", TOKEN.encode())
            prepare(trial.folder / CACHED)
            succeeded = self.generate(trial, **variables)
            self.assert_sound(trial.folder / CACHED)
            if not succeeded:
                self.generate(trial, with_fault=False, **variables)

        self.sweep.run(name, scenario)

    def test_the_cache_stays_sound_and_a_second_run_succeeds(self):
        self.sweep_download("download", leave_remains)
        self.sweep_download("without links", leave_remains, HF_HUB_DISABLE_SYMLINKS="1")
        self.sweep_download(
            "offline", lambda cache: cache_commit(cache, COMMIT, FILES), HF_HUB_OFFLINE="1"
        )

    def test_processes_download_side_by_side(self):
        def scenario(trial):
            with ThreadPoolExecutor() as pool:
                runs = [pool.submit(self.generate, trial, False, HF_TOKEN=TOKEN) for _ in range(3)]
            self.assertTrue(all(run.result() for run in runs))
            self.assert_sound(trial.folder / CACHED)
            self.assertFalse(list(trial.folder.glob(CACHED + "/blobs/*.incomplete")))

        self.sweep.attempt(scenario, Fault())


if __name__ == "__main__":
    unittest.main()
