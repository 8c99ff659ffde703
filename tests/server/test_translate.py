"""nllb-serve's API: its forms, its clients' needs and its faults."""

import json
import unittest
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from harness import FIXTURES, Reply, ServerTest, fixture_cases
from translating import MODEL, SHORT, SHORT_BODY, SOURCES, TARGETS, TO_FRENCH

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
JSON = {"Content-Type": "application/json"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=cut"}
ORIGINAL_KEYS = ["source", "src_lang", "tgt_lang", "time_taken", "time_units", "translation"]
SENTENCES = "layerspan_sentences_total"


def multipart(fields, quote='"'):
    parts = (
        f"--cut\r\nContent-Disposition: form-data; name={quote}{name}{quote}\r\n\r\n{value}\r\n"
        for name, value in fields
    )
    return ("".join(parts) + "--cut--\r\n").encode()


class Translate(ServerTest):
    arguments = MODEL

    def translate(self, source, **parameters):
        reply = self.server.post(
            "/translate", {"source": source, "tgt_lang": "fra_Latn"} | parameters
        )
        self.assertEqual(reply.status, 200, reply.body)
        return reply.json

    def in_every_form(self, sources, **parameters):
        fields = [*(("source", source) for source in sources), *parameters.items()]
        quoted = {"Content-Type": 'Multipart/Form-Data; charset=utf-8; boundary="cut"'}
        return {
            "query": self.server.get("/translate?" + urlencode(fields)),
            "json": self.server.post("/translate", {"source": sources} | parameters),
            "urlencoded": self.server.post("/translate", urlencode(fields), FORM),
            "multipart": self.server.post("/translate", multipart(fields), MULTIPART),
            "multipart, bare names": self.server.post("/translate", multipart(fields, ""), quoted),
        }

    def sentences_in(self, send):
        before = self.server.metrics()[SENTENCES]
        self.assertEqual(send().status, 200)
        return self.server.metrics()[SENTENCES] - before

    def test_every_form_gives_the_original_reply(self):
        replies = self.in_every_form(SOURCES, src_lang="eng_Latn", tgt_lang="fra_Latn")
        for form, reply in replies.items():
            with self.subTest(form):
                self.assertEqual(reply.headers["Content-Type"], "application/json")
                self.assertEqual(list(reply.json)[:6], ORIGINAL_KEYS)
                *echoed, seconds, units, translation = (reply.json[key] for key in ORIGINAL_KEYS)
                self.assertEqual(echoed, [SOURCES, "eng_Latn", "fra_Latn"])
                self.assertEqual((type(seconds), units, translation), (float, "s", TARGETS))
                self.assertEqual(reply.json["warnings"], [])
                self.assertIn(TARGETS[0].encode(), reply.body)

    def test_every_form_echoes_sources_unchanged(self):
        sources = ["", "a=b&c+d %41 100%", "", ' "é"\\ 語\r\n\r\n--cu\t', "\r\n", ""]
        for form, reply in self.in_every_form(sources).items():
            with self.subTest(form):
                self.assertEqual(reply.json["source"], sources)
                self.assertEqual(len(reply.json["translation"]), len(sources))

    def test_a_form_may_have_raw_spaces_and_utf8(self):
        body = "source=Comment ça va = 100%?&source&src_lang=fra_Latn&src_lang=x".encode()
        reply = self.server.post("/translate", body, FORM).json
        self.assertEqual(reply["source"], ["Comment ça va = 100%?", ""])
        self.assertEqual(reply["src_lang"], "fra_Latn")

    def test_json_may_name_a_charset_or_come_in_chunks(self):
        body = json.dumps(SHORT | {"tgt_lang": "fra_Latn"}).encode()
        for sent, media_type in (
            (body, "application/json; charset=UTF-8"),
            (b"\xef\xbb\xbf" + body, "Application/JSON;charset=utf8"),
            (iter([body[:5], body[5:]]), "application/json"),
        ):
            reply = self.server.post("/translate", sent, {"Content-Type": media_type}).json
            self.assertEqual((reply["source"], reply["translation"]), (SOURCES[:1], TARGETS[:1]))

    def test_languages_have_the_original_defaults(self):
        for given in ({}, {"src_lang": "", "tgt_lang": ""}, {"src_lang": None, "tgt_lang": None}):
            reply = self.server.post("/translate", SHORT | given).json
            self.assertEqual((reply["src_lang"], reply["tgt_lang"]), ("eng_Latn", "kan_Knda"))

    def test_languages_are_resolved_and_echoed_as_sent(self):
        reply = self.translate(SOURCES, src_lang="English", tgt_lang="fr")
        self.assertEqual((reply["src_lang"], reply["tgt_lang"]), ("English", "fr"))
        self.assertEqual((reply["src_code"], reply["tgt_code"]), ("eng_Latn", "fra_Latn"))
        self.assertEqual(reply["translation"], TARGETS)

    def test_sentences_are_split_unless_sen_split_is_off(self):
        text = "It rained. We stayed in. Nobody called."
        path = "/translate?" + urlencode({"source": text})
        for value, count in {
            "": 3,
            "true": 3,
            "1": 3,
            "false": 1,
            "False": 1,
            "0": 1,
            "no": 1,
            "off": 1,
        }.items():
            sent = self.sentences_in(lambda v=value: self.server.get(f"{path}&sen_split={v}"))
            self.assertEqual(sent, count, value)
        for value, count in ((None, 3), (True, 3), (1, 3), (False, 1), (0, 1), ("false", 1)):
            body = {"source": text, "sen_split": value}
            self.assertEqual(
                self.sentences_in(lambda b=body: self.server.post("/translate", b)), count
            )

    def test_blank_items_never_reach_the_model(self):
        blanks = ["", "  ", "\u00a0", "\n\n"]
        self.assertEqual(self.translate(blanks)["translation"], blanks)
        self.assertEqual(
            self.sentences_in(lambda: self.server.post("/translate", {"source": blanks})), 0
        )

    def test_a_warning_names_its_item(self):
        (warning,) = self.translate([SOURCES[0], "balu 😀 hiwe."])["warnings"]
        self.assertRegex(warning, r"^source\[1\]: .*U\+1F600")

    def test_zotero_gets_a_whole_text_as_the_first_translation(self):
        layout = "{}\n{}\r\n\r\n  {}\n"
        reply = self.translate(layout.format(*SOURCES))
        self.assertEqual(reply["source"], [layout.format(*SOURCES)])
        self.assertEqual(reply["translation"], [layout.format(*TARGETS)])

    def test_subtitle_edit_finds_the_translation_and_its_languages(self):
        body = {"source": ['"translation":["x"]', SOURCES[0]], "tgt_lang": "fra_Latn"}
        text = self.server.post("/translate", body).body.decode()
        found, _ = json.JSONDecoder().raw_decode(text.split('"translation":', 1)[1])
        self.assertEqual(found[1], TARGETS[0])
        self.assertEqual(self.translate("a", tgt_lang="sat_Olck")["tgt_code"], "sat_Beng")
        absent = self.server.post("/translate", SHORT | {"tgt_lang": "arb_Latn"})
        self.assert_error(absent, 400, "arb_Latn.*arb_Arab")

    def test_linguist_sends_long_queries_and_its_own_codes(self):
        text = "😀 " * 9000
        query = urlencode({"source": text})
        self.assertGreater(len(query), 100 << 10)
        self.assertEqual(self.server.get("/translate?" + query).json["source"], [text])
        codes = {"msa_Latn": "zsm_Latn", "sqi_Latn": "als_Latn"}
        codes |= {"nep_Deva": "npi_Deva", "yid_Hebr": "ydd_Hebr"}
        for sent, code in codes.items():
            self.assertEqual(
                self.server.get(f"/translate?source=a&src_lang={sent}").json["src_code"], code
            )

    def test_bad_json_is_refused(self):
        for body, says in (
            (b"{}", '"source"'),
            (b'{"source": null}', '"source"'),
            (b'{"source": []}', '"source"'),
            (b'{"source": 3}', r"source\[0\] is not a string"),
            (b'{"source": ["a", null]}', r"source\[1\] is not a string"),
            (b'{"source": [["a"]]}', "not a string"),
            (b'["a"]', "must be a JSON object"),
            (b"", "not valid JSON"),
            (b'{"source": "a', "not valid JSON"),
            (b'{"source": "\xff"}', "UTF-8"),
            (b'{"source": "\\ud800"}', "not valid JSON"),
            (b'{"source": "a\\u0000b"}', "NUL"),
            (b'{"source": "a"}\0', "NUL"),
            (b"[" * 5000, "depth"),
            (b'{"source": "a", "tgt_lang": 1}', "tgt_lang is not a string"),
            (b'{"source": "a", "tgt_lang": "fra_Latin1"}', "fra_Latin1.*fra_Latn"),
            (b'{"source": "a", "src_lang": "' + "é".encode() * 50001 + b'"}', "language"),
            (b'{"source": "a", "sen_split": []}', "sen_split"),
        ):
            with self.subTest(body[:50]):
                self.assert_error(self.server.post("/translate", body, JSON), 400, says)

    def test_bad_forms_are_refused(self):
        whole = multipart([("source", "a")])
        for body, headers, says in (
            (b"", FORM, '"source"'),
            (b"source=\xe9", FORM, '"source" is not valid UTF-8'),
            (b"\xe9=a", FORM, "not valid UTF-8"),
            (b"source=a\0b", FORM, "NUL"),
            (b"source%00other=a", FORM, "NUL"),
            (SHORT_BODY, {"Content-Type": "text/plain"}, "Content-Type"),
            (whole, {"Content-Type": "multipart/form-data"}, "malformed"),
            (whole.replace(b"name=", b"filename="), MULTIPART, "malformed"),
            *((whole[:end], MULTIPART, "incomplete") for end in range(1, len(whole) - 2)),
        ):
            with self.subTest(body):
                self.assert_error(self.server.post("/translate", body, headers), 400, says)
        for query, says in (("", '"source"'), ("?source=%FF", "UTF-8"), ("?source=a%00b", "NUL")):
            self.assert_error(self.server.get("/translate" + query), 400, says)

    def test_other_methods_and_paths(self):
        reply = self.server.request("PUT", "/translate", SHORT)
        self.assert_error(reply, 405, "POST")
        self.assertEqual(reply.headers["Allow"], "GET, HEAD, POST, OPTIONS")
        self.assert_error(self.server.get("/translate/more"), 404, "nothing")
        for path in ("/health%00", "/translate%00more?source=a"):
            self.assertIn(self.server.get(path).status, (404, 400))  # newer libmicrohttpd's own
        reply = self.server.request("HEAD", "/translate?source=a")
        self.assertEqual((reply.status, reply.body), (200, b""))

    def test_a_connection_outlasts_errors(self):
        connection = self.server.connect()
        self.addCleanup(connection.close)
        for path, status in (("/translate", 400), ("/none", 404), ("/translate?source=a", 200)):
            connection.request("GET", path)
            self.assertEqual(Reply.read(connection.getresponse()).status, status)
            self.assertIsNotNone(connection.sock)


class OtherServers(ServerTest):
    def test_concurrent_requests_across_pairs_get_their_own_replies(self):
        server = self.start(*MODEL, "--beams", 4)
        work = [
            (case["args"][1], case["args"][3], source, result["text"])
            for case in fixture_cases("nllb")
            if case["args"][4:] == ["--beams", "4"]
            for source, result in zip(case["inputs"], case["results"], strict=True)
        ]
        work += [("eng_Latn", "fra_Latn", " " * n, " " * n) for n in range(4)]
        alone = [("fra_Latn", "deu_Latn"), ("deu_Latn", "eng_Latn"), ("eng_Latn", "fra_Latn")]

        def ask(item):
            body = dict(zip(("src_lang", "tgt_lang", "source"), item, strict=False))
            return server.post("/translate", body).json["translation"][0]

        work += [(*pair, text, ask((*pair, text))) for pair in alone for text in SOURCES]
        self.assertGreater(len({item[3] for item in work}), 20)
        with ThreadPoolExecutor(32) as pool:
            self.assertEqual(list(pool.map(ask, work * 8)), [item[3] for item in work * 8])

    def test_the_servers_languages_are_the_defaults(self):
        reply = self.start(*MODEL, "--from", "en", "--to", "French").post("/translate", SHORT).json
        self.assertEqual((reply["tgt_lang"], reply["translation"]), ("fra_Latn", TARGETS[:1]))

    def test_a_cut_output_is_flagged(self):
        server = self.start(*TO_FRENCH, "--max-new-tokens", 4)
        (warning,) = server.post("/translate", {"source": ["", SOURCES[0]]}).json["warnings"]
        self.assertRegex(warning, r"^source\[1\]: .*cut")

    def test_another_familys_codes(self):
        case = fixture_cases("m2m100")[0]
        body = {"source": case["inputs"], "tgt_lang": "fra_Latn"}
        reply = self.start("-m", FIXTURES / "m2m100").post("/translate", body).json
        self.assertEqual(reply["translation"], [result["text"] for result in case["results"]])

    def test_a_model_that_does_not_translate_says_so(self):
        server = self.start("-m", FIXTURES / "gpt2")
        self.assert_error(server.post("/translate", SHORT), 400, "does not translate")
        self.assertEqual(server.get("/languages").json["languages"], [])

    def test_a_base_moves_every_route(self):
        server = self.start(*TO_FRENCH, "--base", "/v1/")
        self.assertEqual(server.post("/v1/translate", SHORT).json["translation"], TARGETS[:1])
        for path, status in (("/v1", 308), ("/", 307)):
            reply = server.get(path)
            self.assertEqual((reply.status, reply.headers["Location"]), (status, "/v1/"))
        for path in ("/v1/", "/v1/about", "/v1/models", "/v1/v1/models"):
            self.assertEqual(server.get(path).status, 200, path)
        for path in ("/translate", "/v1translate", "/v10/translate"):
            self.assert_error(server.get(path), 404, "under /v1")


if __name__ == "__main__":
    unittest.main()
