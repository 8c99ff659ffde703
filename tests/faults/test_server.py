"""Every allocation and file operation fails in turn, while the server starts and answers."""

import http.client
import json
import re
import subprocess
import threading
import unittest

from sweep import FIXTURES, HANG_SECONDS, PROGRAM, Sweep, same_lines

KEY = "a-key"
FORM = "application/x-www-form-urlencoded"
# jansson's scanner has to grow for the closing quote of a string of 14 or 30 bytes.
TEXTS = ["one two three.", "four five. 😀 six seven one."]
PART = '--b\r\nContent-Disposition: form-data; name="source"\r\n\r\none\r\n--b--'
TRANSLATING = [
    ("/translate", {"source": TEXTS, "tgt_lang": "de", "sen_split": 1}),
    ("/translate?source=one&source=two&src_lang=en", None),
    ("/translate", "source=one+two", FORM),
    ("/translate", PART, "multipart/form-data; boundary=b"),
    ("/translate", {"source": [" " * 40000]}),  # the reply is sent in blocks
    ("/translate", {"source": "one", "tgt_lang": "unknown"}),
    ("/v1/completions", {"prompt": TEXTS, "src_lang": "en", "logit_bias": {}}),
    *((path, None) for path in ("/health", "/languages", "/plan", "/metrics", "/", "/absent")),
]
LOST = 503, {"error": "a device has failed"}  # all that /health says, and the log has the cause
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
CHAT = {"messages": [{"role": "user", "content": [{"type": "text", "text": TEXTS[0]}]}]}
GENERATING = [
    ("/v1/completions", {"prompt": "one", "n": 2, "seed": 1, "echo": True, "stop": "~"}),
    ("/v1/completions", {"prompt": [5, 6], "top_k": 1} | STREAMED),
    ("/v1/chat/completions", CHAT),
    ("/v1/chat/completions", CHAT | STREAMED),
    ("/v1/models", None),
    ("/v1/models/other", None),
]


def steady(value):
    """Without times and ids, and without the figures of a plan, which follow the free memory.
    A refusal's suggestions are left out too: when memory is short, they go without their names."""
    if isinstance(value.get("error"), str):
        value["error"] = value["error"].partition("; did you mean")[0]
    changing = set(value) - {"model"} if "replicas" in value else {"time_taken", "id", "created"}
    return {key: None if key in changing else part for key, part in value.items()}


def join_events(text):
    """A stream's error, or else what it adds up to, which does not depend on its parts."""
    *events, last, rest = (event.removeprefix("data: ") for event in text.split("\n\n"))
    assert not rest, text
    if last != "[DONE]":
        return 503, json.loads(last)
    events = [json.loads(event) for event in events]
    choices = [choice for event in events for choice in event["choices"]]
    parts = [
        choice["text"] if "text" in choice else choice["delta"]["content"] for choice in choices
    ]
    return 200, ("".join(parts), choices[-1]["finish_reason"], events[-1]["usage"])


def ask(port, path, body, media_type="application/json"):
    """The status and what stays the same from run to run, or None if the connection was cut."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=HANG_SECONDS)
    try:
        sent = json.dumps(body, ensure_ascii=False) if isinstance(body, dict) else body
        headers = {"Content-Type": media_type, "X-API-Key": KEY}
        connection.request("POST" if body else "GET", path, sent and sent.encode(), headers)
        reply = connection.getresponse()
        text = reply.read().decode()
    except (ConnectionError, http.client.IncompleteRead):
        return None
    finally:
        connection.close()
    try:
        if "event-stream" in reply.headers["Content-Type"]:
            return join_events(text)
        if "json" in reply.headers["Content-Type"]:
            return reply.status, json.loads(text, object_hook=steady)
    except (ValueError, KeyError) as problem:
        raise AssertionError(f"{path}: {problem!r} in {text}") from None
    return reply.status, re.findall("^# TYPE.*", text, re.MULTILINE) or text


def serving(family, requests, *flags):
    clean = []

    def converse(trial, port):
        """Whether the server was still healthy at the end."""
        if not trial.fault.cause:
            clean[:] = [ask(port, *request) for request in requests]
            assert all(status < 500 for status, _ in clean), clean
        has_failed = False
        for request, expected in zip(requests, clean, strict=True) if trial.fault.cause else ():
            answer = ask(port, *request)
            if answer == expected:
                continue
            if has_failed and answer == LOST:
                return False
            has_failed = True
            is_explained = answer and answer[0] == 503 and re.search(trial.fault.cause, str(answer))
            assert is_explained or not answer, f"{request[0]}: {answer}, not {expected}"
            if "FAULT_LASTS" not in trial.fault.variables:
                health = ask(port, "/health", None)
                if not health or health[0] != 200:
                    return False
                assert ask(port, *request) == expected, f"{request[0]} fails a second time"
        return True

    def scenario(trial):
        (trial.folder / "key").write_text(KEY)
        command = [PROGRAM, "serve", "-m", FIXTURES / family, "--api-key-file", "key", *flags]
        command += ["--port", "0", "--threads", "1", "--max-new-tokens", "4"]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, cwd=trial.folder, env=trial.environment()
        ) as server:
            patience = threading.Timer(HANG_SECONDS, server.kill)
            patience.start()
            try:
                log, ready = "", None
                while not ready and (line := server.stderr.readline()):
                    log += line
                    ready = re.search(r"ready: .*:(\d+)/", line)
                healthy = ready and converse(trial, int(ready[1]))
                if healthy:
                    server.terminate()
                log += server.stderr.read()
                trial.check_ending(server.wait(), log)
                assert healthy or server.returncode, log
            finally:
                patience.cancel()
                server.kill()

    return scenario


class Serving(unittest.TestCase):
    def test_starting_and_every_route(self):
        runs = {
            "nllb": (("translate", "--from", "en", "--to", "French"), TRANSLATING, ("--to", "fr")),
            "gpt2": (("generate",), GENERATING, ()),
            "llama": (("generate", "--chat"), GENERATING[2:3], ()),
        }
        with Sweep() as sweep:
            for family, (command, requests, flags) in runs.items():
                with self.subTest(family):
                    plain = (*command, "-m", FIXTURES / family, "--threads", 1)
                    sweep.faults_of(same_lines(*plain, "--max-new-tokens", 4, stdin="one. two\n"))
                    sweep.run(family, serving(family, requests, *flags))


if __name__ == "__main__":
    unittest.main()
