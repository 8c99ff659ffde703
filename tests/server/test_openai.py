"""OpenAI's routes. Texts and token counts are Transformers', from the fixtures."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import FIXTURES, PROGRAM, ServerTest, fixture_cases

COMPLETIONS, CHAT = "/v1/completions", "/v1/chat/completions"
LANGUAGES = {"src_lang": "eng_Latn", "tgt_lang": "fra_Latn"}


def case(family, name="defaults"):
    found = next(case for case in fixture_cases(family) if case["name"] == name)
    return found["inputs"], found["results"]


def user(content):
    return {"role": "user", "content": content}


def events(reply):
    """Each one's data. The stream must be nothing else."""
    *parts, rest = reply.body.decode().split("\n\n")
    assert rest == "" and all(part.startswith("data: ") for part in parts), reply.body
    return [part.removeprefix("data: ") for part in parts]


def text_of(choice):
    return (
        choice["text"]
        if "text" in choice
        else (choice.get("message") or choice["delta"])["content"]
    )


class OpenaiTest(ServerTest):
    def whole(self, body, server=None):
        reply = (server or self.server).post(CHAT if "messages" in body else COMPLETIONS, body)
        self.assertEqual(reply.status, 200, reply.body)
        return reply.json

    def chunks(self, body, server=None):
        path = CHAT if "messages" in body else COMPLETIONS
        reply = (server or self.server).post(path, body | {"stream": True})
        self.assertEqual(reply.status, 200, reply.body)
        self.assertEqual(reply.headers.get_content_type(), "text/event-stream")
        *data, last = events(reply)
        self.assertEqual(last, "[DONE]")
        return [json.loads(event) for event in data]

    def ask(self, server=None, **body):
        """The whole reply, after checking that a stream adds up to it."""
        whole = self.whole(body, server)
        *chunks, last = self.chunks(body | {"stream_options": {"include_usage": True}}, server)
        self.assertEqual((last["choices"], last["usage"]), ([], whole["usage"]))
        self.assertEqual({(c["id"], c["usage"]) for c in chunks}, {(last["id"], None)})
        self.assertNotEqual(last["id"], whole["id"])
        parts = [choice for chunk in chunks for choice in chunk["choices"]]
        self.assertEqual({part["index"] for part in parts}, set(range(len(whole["choices"]))))
        for index, choice in enumerate(whole["choices"]):
            *earlier, final = own = [part for part in parts if part["index"] == index]
            self.assertEqual("".join(map(text_of, own)), text_of(choice))
            self.assertFalse(any(part["finish_reason"] for part in earlier))
            for key in ("index", "finish_reason", "warnings"):
                self.assertEqual(final[key], choice[key])
        return whole

    def texts(self, server=None, **body):
        return [text_of(choice) for choice in self.ask(server, **body)["choices"]]

    def assert_results(self, reply, results):
        found = [(text_of(choice), choice["finish_reason"]) for choice in reply["choices"]]
        self.assertEqual(found, [(result["text"], result["finish"]) for result in results])
        usage = reply["usage"]
        self.assertEqual(usage["completion_tokens"], sum(len(r["tokens"]) for r in results))
        self.assertEqual(usage["total_tokens"], usage["prompt_tokens"] + usage["completion_tokens"])

    def assert_refused(self, body, param, code=None, says="", status=400, path=None):
        path = path or (CHAT if "messages" in body else COMPLETIONS)
        for stream in (False, True):
            with self.subTest(body=str(body)[:200], stream=stream):
                reply = self.server.post(path, {"stream": stream} | body)
                self.assertEqual(reply.status, status, reply.body[:500])
                error = reply.json["error"]
                self.assertEqual((error["param"], error["code"]), (param, code))
                self.assertEqual(error["type"], "invalid_request_error")
                self.assertRegex(error["message"], says or ".")

    def copy_fixture(self, family):
        folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, folder)
        return Path(shutil.copytree(FIXTURES / family, folder / family))


class Completions(OpenaiTest):
    arguments = ("-m", FIXTURES / "gpt2", "--max-items", 200)
    prompts, results = case("gpt2")

    def test_a_prompt_and_a_batch(self):
        reply = self.ask(model="any name", prompt=self.prompts[0])
        self.assert_results(reply, self.results[:1])
        self.assertEqual((reply["object"], reply["model"]), ("text_completion", "gpt2"))
        self.assert_results(self.ask(prompt=self.prompts), self.results)

    def test_prompts_of_token_ids(self):
        command = [PROGRAM, "tokenize", "-m", FIXTURES / "gpt2", *self.prompts]
        prompts = [
            list(map(int, ids.split())) for ids in subprocess.check_output(command).splitlines()
        ]
        self.assert_results(self.ask(prompt=prompts), self.results)
        reply = self.ask(prompt=prompts[0])
        self.assert_results(reply, self.results[:1])
        self.assertEqual(reply["usage"]["prompt_tokens"], len(prompts[0]))
        self.assert_refused({"prompt": [1], "echo": True}, "echo")
        self.assert_refused({"prompt": [1] * 129}, "prompt", "context_length_exceeded")

    def test_decoding_settings(self):
        for name, settings in (
            ("cut_greedy", {"max_tokens": 11}),
            ("cut_greedy", {"max_tokens": 3, "max_completion_tokens": 11.0}),
            ("one_token_greedy", {"max_tokens": 1}),
            ("repetition_greedy", {"repetition_penalty": 1.3}),
            ("greedy", {"max_tokens": 10**12, "temperature": 0}),
            ("greedy", {"temperature": 5, "top_k": 1}),
            ("greedy", {"temperature": 5, "top_p": 0.0001}),
            ("greedy", {"temperature": 1e-7}),
        ):
            with self.subTest(settings):
                prompts, results = case("gpt2", name)
                self.assert_results(self.ask(prompt=prompts, **settings), results)

    def test_a_prompt_is_sent_exactly_and_counted_once(self):
        for known in json.loads((FIXTURES / "gpt2/expected.json").read_text())["tokenize"][1:5]:
            for text, count in ((known["text"], 0), (known["text"] + "\t", 1)):
                usage = self.whole({"prompt": text, "n": 2, "max_tokens": 1})["usage"]
                self.assertEqual(usage["prompt_tokens"], len(known["ids"]) + count, text)
                self.assertEqual(usage["completion_tokens"], 2)

    def test_nulls_and_values_that_change_nothing(self):
        keys = """model max_tokens temperature top_p n seed stop stream stream_options echo logprobs
        suffix best_of logit_bias presence_penalty user src_lang unheard_of"""
        nulls = dict.fromkeys(keys.split())
        neutral = {"presence_penalty": 0.0, "frequency_penalty": 0, "logit_bias": {}, "best_of": 1}
        neutral |= {"suffix": "", "user": "a", "stop": [""], "response_format": {"type": "text"}}
        for extra in (nulls, neutral):
            self.assert_results(self.ask(prompt=self.prompts[0], **extra), self.results[:1])
        self.assertEqual(self.texts(prompt=None), self.texts(prompt=""))

    def test_echo_is_not_searched_for_stops(self):
        prompt, text = self.prompts[0], self.results[0]["text"]
        self.assertEqual(self.texts(prompt=prompt, echo=True, stop="dolu"), [prompt + text])

    def test_every_part_of_a_text_as_a_stop(self):
        prompt, text = self.prompts[3], self.results[3]["text"]
        for start in range(len(text)):
            for stop in (text[start : start + 2], text[start : start + 11]):
                with self.subTest(stop):
                    self.assertEqual(self.texts(prompt=prompt, stop=stop), [text.split(stop)[0]])

    def test_the_earliest_stop_counts_and_near_misses_are_kept(self):
        prompt, result = self.prompts[3], self.results[3]
        self.assertEqual(result["text"][:17], " balu, tawu, tete")
        reply = self.ask(prompt=prompt, stop=["ete", "tete", ", tawx"], max_tokens=5)
        self.assert_results(reply, [{"text": " balu, tawu, ", "finish": "stop", "tokens": [0] * 5}])
        self.assert_results(self.ask(prompt=prompt, stop=[result["text"] + "!", ".!"]), [result])

    def test_seeds_repeat_and_choices_differ(self):
        seeds = (0, 1, -1, 2**53, 2**53 + 1, 2**63 - 1, -(2**63))
        body = {"prompt": "balu", "n": 4, "temperature": 3}
        samples = [text for seed in seeds for text in self.texts(**body, seed=seed)]
        self.assertEqual(len(set(samples)), 4 * len(seeds))
        self.assertNotEqual(self.whole(body)["choices"], self.whole(body)["choices"])

    def test_several_choices_sample_unless_told_not_to(self):
        self.assertGreater(len(set(self.texts(prompt="balu", n=8, seed=1))), 1)
        reply = self.ask(prompt=self.prompts[3:5], n=2, temperature=0)
        self.assert_results(reply, [self.results[i] for i in (3, 3, 4, 4)])

    def test_characters_of_several_tokens_stay_whole(self):
        body = {"prompt": "balu", "temperature": 100, "top_k": 0, "seed": 1, "max_tokens": 100}
        texts = self.texts(**body, n=16)
        wide = [c for c in texts[0] if c > "\x7f" and c != "\ufffd"]
        self.assertTrue(wide)
        self.assertEqual(self.texts(**body, stop=wide[-1]), [texts[0].split(wide[-1])[0]])

    def test_what_we_lack_is_refused(self):
        lacking = {"logprobs": 0, "presence_penalty": 0.5, "frequency_penalty": -1, "best_of": 2}
        lacking |= {"logit_bias": {"5": 1}, "suffix": "a", "min_p": 0.1, "max_token": 5}
        lacking |= {"src_lang": "en", "messages": [user("a")]}
        for key, value in lacking.items():
            body = {"prompt": "a", key: value}
            self.assert_refused(body, key, "unsupported_parameter", key, path=COMPLETIONS)

    def test_bad_values_are_named(self):
        for key, values in {
            "prompt": ([], 5, [-1], [1, 1.5], [1, "a"], [[1 << 32]], [[]], ["a", None], {}),
            "max_tokens": (0, -1, 1.5, "5"),
            "temperature": (-1, 101, "hot", True),
            "top_p": (1.5,),
            "n": (0, 129, "2"),
            "seed": (1.5, "1"),
            "stop": (5, [5], ["a"] * 17, "a" * 257),
            "stream": ("true",),
            "stream_options": (True,),
            "echo": (1,),
        }.items():
            for value in values:
                self.assert_refused({"prompt": "a", key: value}, key, says=f"^{key}")
        self.assert_refused({}, "prompt")
        for body in (b"{", b"[]"):
            reply = self.server.post(COMPLETIONS, body, {"Content-Type": "application/json"})
            self.assertEqual((reply.status, reply.json["error"]["param"]), (400, None))

    def test_what_can_never_fit(self):
        code, says = "context_length_exceeded", r"prompt\[1\]: .*129 tokens.*128"
        self.assert_refused({"prompt": ["a", "," * 129]}, "prompt", code, says)
        self.assert_refused({"messages": [user("," * 129)]}, "messages", code)
        self.assert_refused({"prompt": "a" * 9000, "n": 128}, "n", status=413)
        self.assertEqual(self.server.post(COMPLETIONS, {"prompt": ["a"] * 3, "n": 67}).status, 413)

    def test_a_stop_does_not_hide_a_warning(self):
        server = self.start("-m", FIXTURES / "gpt2", "--truncate", "--min-new-tokens", 20)
        (choice,) = self.ask(server, prompt="balu, " * 100, stop=list(" ,."))["choices"]
        self.assertRegex(" ".join(choice["warnings"]), "too long")

    def test_a_failure_in_a_stream_is_an_error_event(self):
        folder = self.copy_fixture("gpt2")
        data = bytearray((folder / "model.safetensors").read_bytes())
        header_bytes = int.from_bytes(data[:8], "little")
        header = json.loads(data[8 : 8 + header_bytes])
        start, end = next(v["data_offsets"] for k, v in header.items() if k.endswith("wpe.weight"))
        position_30 = 8 + header_bytes + start + (end - start) // 128 * 30
        data[position_30 : position_30 + 4] = b"\xff" * 4  # not a number
        (folder / "model.safetensors").write_bytes(data)
        server = self.start("-m", folder, "--min-new-tokens", 20)
        body = {"prompt": "," * 25}
        reply = server.post(COMPLETIONS, body | {"stream": True})
        self.assertEqual(reply.status, 200)
        error = json.loads(events(reply)[-1])["error"]
        self.assertRegex(error["message"], "not finite")
        whole = server.post(COMPLETIONS, body)
        self.assertEqual(whole.json["error"], error)
        counted = f'layerspan_requests_total{{route="{COMPLETIONS}",status="{whole.status}"}}'
        self.assertEqual(server.metrics()[counted], 2)


class EndlessAnswers(OpenaiTest):
    """No answer ends within a test's time, so what stops has been cancelled."""

    def setUp(self):
        folder, tokens = self.copy_fixture("gpt2"), 100_000
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(
            json.dumps(config | {"n_positions": tokens, "n_layer": 1})
        )
        lengths = (
            "--min-new-tokens",
            tokens,
            "--max-new-tokens",
            tokens,
            "--devices",
            "cpu=128MiB",
        )
        self.server = self.start(
            "-m", folder, "--random-weights", *lengths, "--max-queue-bytes", 8192
        )

    def assert_cancelled(self, finished=0):
        self.server.wait_for_metric("layerspan_running_sentences", lambda count: count == 0)
        self.assertEqual(self.server.metrics()["layerspan_sentences_total"], finished)

    def test_a_stop_cancels_the_job(self):
        (text,) = self.texts(prompt="balu", max_tokens=2)
        finished = self.server.metrics()["layerspan_sentences_total"]
        self.assertEqual(self.texts(prompt="balu", stop=text), [""])
        self.assert_cancelled(finished)

    def test_a_stream_flows_until_its_reader_leaves(self):
        body = {"prompt": "balu " * 300, "stream": True}
        connection = self.server.send("POST", COMPLETIONS, body)
        self.addCleanup(connection.close)
        response = connection.getresponse()
        self.assertRegex(response.readline(), b'^data: .*"finish_reason":null')
        busy = self.server.post(COMPLETIONS, body)
        self.assertEqual((busy.status, busy.json["error"]["type"]), (429, "rate_limit_error"))
        self.assertGreater(int(busy.headers["Retry-After"]), 0)
        response.close()
        connection.close()
        self.assert_cancelled()


class Chat(OpenaiTest):
    arguments = ("-m", FIXTURES / "gpt2", "--min-new-tokens", 30)

    def test_a_transcript_is_continued_past_the_usual_limit(self):
        parts = [{"type": "text", "text": "balu"}, {"type": "text", "text": "sebu"}]
        messages = [{"role": "developer", "content": "dolu"}, user("tesu")]
        messages += [{"role": "assistant", "content": None}, user(parts)]
        reply = self.ask(messages=messages, tools=[], logprobs=False)
        transcript = "System: dolu\nUser: tesu\nAssistant: \nUser: balu\nsebu\nAssistant:"
        plain = self.whole({"prompt": transcript, "max_tokens": 128})
        self.assertGreater(reply["usage"]["completion_tokens"], 30)
        self.assertEqual((reply["object"], reply["usage"]), ("chat.completion", plain["usage"]))
        message = {"role": "assistant", "content": plain["choices"][0]["text"].lstrip()}
        self.assertEqual(reply["choices"][0]["message"], message)

    def test_a_stream_opens_its_choices_in_order(self):
        chunks = self.chunks({"messages": [user("balu")], "n": 8})
        parts = [chunk["choices"][0] for chunk in chunks]
        self.assertEqual([part["index"] for part in parts[:8]], list(range(8)))
        roles = [part["delta"].get("role") for part in parts]
        self.assertEqual(roles, ["assistant"] * 8 + [None] * (len(parts) - 8))
        self.assertEqual({chunk["object"] for chunk in chunks}, {"chat.completion.chunk"})
        self.assertFalse(any("usage" in chunk for chunk in chunks))

    def test_the_answer_ends_before_the_next_turn(self):
        folder = self.copy_fixture("gpt2")
        tokenizer = json.loads((folder / "tokenizer.json").read_text())
        vocabulary = tokenizer["model"]["vocab"]
        vocabulary["ĊUser:"] = vocabulary.pop(".")  # in place of the full stop
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
        server = self.start("-m", folder, "--min-new-tokens", 30)
        (usual,) = self.texts(messages=[user("balu")])
        self.assertIn(".", usual)
        self.assertEqual(self.texts(server, messages=[user("balu")]), [usual.split(".")[0]])

    def test_refusals(self):
        image = {"type": "image_url", "image_url": {"url": "data:,"}}
        calling = {"role": "assistant", "tool_calls": [{"id": "a"}]}
        for messages, param in (
            ([], "messages"),
            ("balu", "messages"),
            (["balu"], "messages[0].role"),
            ([user("a"), {"role": "tool", "content": "a"}], "messages[1].role"),
            ([user([image])], "messages[0].content"),
            ([user(5)], "messages[0].content"),
            ([calling], "messages[0].tool_calls"),
        ):
            self.assert_refused({"messages": messages}, param)
        lacking = {"tools": [{"type": "function"}], "tool_choice": "required", "logprobs": True}
        lacking |= {"response_format": {"type": "json_object"}, "echo": True, "prompt": "a"}
        for key, value in lacking.items():
            self.assert_refused({"messages": [user("a")], key: value}, key, "unsupported_parameter")


class Summaries(OpenaiTest):
    arguments = ("-m", FIXTURES / "bart")
    articles, results = case("bart")

    def test_beams_give_one_piece(self):
        self.assert_results(self.ask(prompt=self.articles), self.results)
        self.assertEqual(len(self.chunks({"prompt": self.articles[0]})), 1)
        before_comma = self.results[0]["text"].split(",")[0]
        self.assertEqual(self.texts(prompt=self.articles[0], stop=","), [before_comma])

    def test_chat_answers_the_last_user_message(self):
        system = {"role": "system", "content": "balu"}
        reply = self.ask(messages=[user(self.articles[1]), user(self.articles[0]), system])
        self.assert_results(reply, self.results[:1])
        self.assert_refused({"messages": [system]}, "messages")

    def test_a_cut_is_flagged(self):
        (choice,) = self.ask(prompt=self.articles[0], max_tokens=5)["choices"]
        self.assertEqual(choice["finish_reason"], "length")
        self.assertRegex(choice["warnings"][0], "cut")


class Translations(OpenaiTest):
    arguments = ("-m", FIXTURES / "nllb")
    sources, results = case("nllb")

    def test_languages_from_the_request_or_the_server(self):
        self.assert_results(self.ask(prompt=self.sources, **LANGUAGES), self.results)
        server = self.start("-m", FIXTURES / "nllb", "--from", "eng_Latn", "--to", "deu_Latn")
        reply = self.ask(server, messages=[user(self.sources[0])], tgt_lang="fra_Latn")
        self.assert_results(reply, self.results[:1])

    def test_token_ids_are_refused(self):
        self.assert_refused({"prompt": [5, 6]} | LANGUAGES, "prompt", says="needs text")

    def test_missing_or_unknown_languages(self):
        self.assert_refused({"prompt": "a"}, "src_lang", says="--from")
        self.assert_refused({"messages": [user("a")], "src_lang": "eng_Latn"}, "tgt_lang")
        self.assert_refused({"prompt": "a", "src_lang": 5}, "src_lang")
        self.assert_refused({"prompt": "a", **LANGUAGES, "tgt_lang": "fra_Cyrx"}, None, says="fra_")

    def test_each_choice_counts_for_the_queue(self):
        server = self.start("-m", FIXTURES / "nllb", "--max-queue-bytes", 100_000)
        body = {"prompt": "balu" + " " * 5000, **LANGUAGES}
        statuses = [server.post(COMPLETIONS, body | {"n": n}).status for n in (2, 20)]
        self.assertEqual(statuses, [200, 413])

    def test_layout_is_kept(self):
        layout = " {}\n\n{}\n"
        texts = self.texts(prompt=[layout.format(*self.sources), " "], **LANGUAGES)
        self.assertEqual(texts, [layout.format(*(r["text"] for r in self.results)), " "])

    def test_a_stop_does_not_hide_a_warning(self):
        prompt = "\n".join([*self.sources, "balu 🙂 hiwe"])
        (choice,) = self.ask(prompt=prompt, stop=" ", **LANGUAGES)["choices"]
        self.assertEqual(choice["text"], self.results[0]["text"].split()[0])
        self.assertRegex(" ".join(choice["warnings"]), "🙂")


class Models(OpenaiTest):
    def test_a_folder_shows_only_its_last_part(self):
        server = self.start("-m", f"{FIXTURES}/bart/../gpt2/")
        listing = server.get("/v1/models")
        self.assertEqual([model["id"] for model in listing.json["data"]], ["gpt2"])
        self.assertEqual(server.get("/v1/models/gpt2").json["object"], "model")
        missing = server.get("/v1/models/other")
        self.assertEqual((missing.status, missing.json["error"]["code"]), (404, "model_not_found"))
        self.assertNotIn(b"fixtures", listing.body + missing.body)

    def test_a_folders_name_need_not_be_utf8(self):
        folder = self.copy_fixture("gpt2")
        server = self.start("-m", folder.rename(folder.with_name(os.fsdecode(b"mod\xe8le"))))
        self.assertEqual(self.whole({"prompt": "a"}, server)["model"], "mod?le")

    def test_a_hub_id_keeps_its_slash(self):
        folder = self.copy_fixture("gpt2")
        cached, commit = folder.parent / "hub/models--toy--gpt2", "0" * 40
        os.renames(folder, cached / "snapshots" / commit)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text(commit)
        server = self.start("-m", "toy/gpt2", environment={"HF_HUB_CACHE": str(cached.parent)})
        for name in ("toy/gpt2", "toy%2Fgpt2"):
            self.assertEqual(server.get(f"/v1/models/{name}").json["id"], "toy/gpt2")


if __name__ == "__main__":
    unittest.main()
