"""The web page in headless Chromium, against the real server on the fixtures."""

import json
import re
import shutil
import socket
import tempfile
import time
import unittest
from pathlib import Path

from browser import CONTROL, DOWN, ENTER, ESCAPE, SHIFT, TAB, UP
from harness import FIXTURES, fixture_cases, wait_until
from page_case import PageTest

MARKUP = '<img src="x"><b id="made">&amp;</b>'


def examples(family, name="defaults"):
    """Inputs, with Transformers' texts under the checkpoint's own settings or another case's."""
    (case,) = (case for case in fixture_cases(family) if case["name"] == name)
    return [(text, r["text"]) for text, r in zip(case["inputs"], case["results"], strict=True)]


(ENGLISH, FRENCH), (MORE_ENGLISH, MORE_FRENCH), *_ = examples("nllb")


def contrast(first, second):
    """WCAG 2's ratio of two colours like #0072b2."""

    def luminance(colour):
        digits = colour[1:] if len(colour) == 7 else "".join(2 * digit for digit in colour[1:])
        channels = (byte / 255 for byte in bytes.fromhex(digits))
        r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b

    dark, light = sorted(map(luminance, (first, second)))
    return (light + 0.05) / (dark + 0.05)


class Translating(PageTest):
    arguments = ("-m", FIXTURES / "nllb", "--max-body-bytes", 2048)

    def open_for_french(self):
        self.open()
        self.pick("#to", "French")

    def found(self, query):
        self.browser.fill("#from", query)
        return self.browser.texts("#from-list .code")

    def test_translates_and_keeps_the_layout(self):
        self.open_for_french()
        self.browser.fill("#input", f"  {ENGLISH}\n\n{MORE_ENGLISH}\n")
        self.browser.click("#run")
        self.assertEqual(self.result(), f"  {FRENCH}\n\n{MORE_FRENCH}\n")
        self.assertRegex(self.browser.read("#status"), r"^Translated in \d")
        self.assertEqual(self.browser.texts("#warnings li"), [])

    def test_the_keyboard_alone_reaches_everything(self):
        self.open()
        stops = []
        for keys in ["", "", "", "", ENGLISH, "", "", "fren", ""]:
            self.browser.press(TAB)
            stops.append(self.browser.read(":focus", "computedlabel"))
            ring = ".pane:focus-within" if self.focused() in ("input", "output") else ":focus"
            self.assertEqual(self.browser.read(ring, "css/outline-style"), "solid", stops)
            self.browser.press(keys)
        expected = ["layerspan", "About", "Dark theme", "From", "Text to translate", "Translate"]
        self.assertEqual(stops, [*expected, "Swap languages and text", "To", "Translation"])
        self.browser.press(3 * TAB, holding=SHIFT)
        self.browser.press(ENTER)
        self.assertEqual(self.result(), FRENCH)
        self.browser.press(4 * TAB + " ")
        self.wait_for("#status", "Copied")

    def test_languages_are_found_by_name_and_code(self):
        self.open()
        self.browser.click("#from")
        self.assertEqual(len(self.browser.texts("#from-list [role=option]")), 202)
        for code, queries in {
            "fra_Latn": ["French", "FRANCAIS", "français", "fr", "fra_latn"],
            "vie_Latn": ["tieng viet"],
            "rus_Cyrl": ["русск"],
            "jpn_Jpan": ["日本"],
            "zho_Hant": ["zh-Hant", "trad chin"],
            "arb_Arab": ["arabic"],
        }.items():
            for query in queries:
                self.assertEqual(self.found(query)[:1], [code], query)
        self.assertEqual(self.found("no such tongue"), [])
        self.wait_for("#from-picker .popup", "No language matches")

    def test_the_picker_follows_the_keys_and_the_mouse(self):
        self.open()
        self.assertEqual(self.browser.read("#from", "computedrole"), "combobox")
        codes = self.found("nor")
        self.browser.press(DOWN + DOWN + UP)
        active = self.browser.read("#from", "attribute/aria-activedescendant")
        self.assertEqual(self.browser.read(f"#{active}[aria-selected=true] .code"), codes[1])
        self.browser.press(ESCAPE)
        self.assertEqual(self.browser.read("#from", "attribute/aria-expanded"), "false")
        self.assertEqual(self.value("#from"), "English")
        self.browser.press("german")
        self.browser.click("#from-list [role=option]")
        self.pick("#to", "French")
        self.open()
        self.assertEqual((self.value("#from"), self.value("#to")), ("German", "French"))

    def test_another_language_translates_again(self):
        self.open()
        self.pick("#to", "German")
        self.assertNotIn(self.answer(ENGLISH), ("", FRENCH))
        self.pick("#to", "French")
        self.assertEqual(self.result(), FRENCH)

    def test_swap_exchanges_languages_and_text(self):
        self.open_for_french()
        self.browser.fill("#input", ENGLISH)
        for languages in [("French", "English"), ("English", "French")]:
            self.browser.click("#swap")
            self.assertEqual((self.value("#from"), self.value("#to")), languages)
            self.assertEqual(self.value("#input"), ENGLISH)
        self.answer(ENGLISH)
        self.browser.click("#swap")
        shown = [self.value(selector) for selector in ("#from", "#input", "#to", "#output")]
        self.assertEqual(shown, ["French", FRENCH, "English", ENGLISH])

    def test_copy_works_with_and_without_the_clipboard_api(self):
        self.open_for_french()
        for english, french in [(ENGLISH, FRENCH), (MORE_ENGLISH, MORE_FRENCH)]:
            self.answer(english)
            self.browser.click("#copy")
            self.wait_for("#status", "Copied")
            self.assertEqual(self.focused(), "copy")
            self.browser.click("#input")
            self.browser.press("av", holding=CONTROL)
            self.assertEqual(self.value("#input"), french)
            self.browser.script("delete Navigator.prototype.clipboard")

    def test_each_pane_has_its_language_and_direction(self):
        def marks(pane):
            return self.browser.read(pane, "property/lang"), self.browser.read(
                pane, "css/direction"
            )

        self.open()
        self.pick("#to", "heb_Hebr")
        self.assertEqual([marks("#input"), marks("#output")], [("en", "ltr"), ("he", "rtl")])
        self.browser.click("#swap")
        self.assertEqual([marks("#input"), marks("#output")], [("he", "rtl"), ("en", "ltr")])

    def test_a_newer_request_aborts_the_older(self):
        self.open_for_french()
        with self.paused_server():
            self.send(ENGLISH)
            self.send(MORE_ENGLISH)
        self.assertEqual(self.result(), MORE_FRENCH)
        self.assertEqual(self.aborted("/translate"), [True, False])
        self.assertEqual(self.browser.read("#error"), "")

    def test_warnings_are_shown(self):
        self.open_for_french()
        self.answer(ENGLISH.replace(" ", " ☃ ", 1))
        self.assertRegex(self.browser.read("#warnings"), "^The model cannot read .*☃")
        self.answer(ENGLISH)
        self.assertEqual(self.browser.texts("#warnings li"), [])

    def test_too_long_a_text_is_explained_and_kept(self):
        self.refusals = ["translate .* 413"]
        self.open_for_french()
        self.answer(ENGLISH)
        self.assertEqual(self.answer(100 * ENGLISH), "")
        self.assertRegex(self.browser.read("#error"), "too long.* 2048")
        self.assertEqual(self.value("#input"), 100 * ENGLISH)

    def test_a_phone_needs_no_sideways_scrolling(self):
        self.open_for_french()
        self.answer(150 * "w")
        self.assert_fits_a_phone()
        self.browser.click("#to")
        self.assert_fits_a_phone()
        self.open(path="/about", until="#example")
        self.assert_fits_a_phone()

    def test_the_theme_follows_the_system_until_toggled(self):
        def wait_for_scheme(scheme):
            wait_until(lambda: self.browser.read("body", "css/color-scheme") == scheme, scheme)

        self.open()
        wait_for_scheme("light")
        self.browser.emulate(1200, 800, "dark")
        wait_for_scheme("dark")
        self.browser.click("#theme")
        self.open()
        wait_for_scheme("light")
        self.assertEqual(self.browser.read("#theme", "attribute/aria-pressed"), "false")

    def test_both_themes_have_enough_contrast(self):
        grounds = ["page", "card", "sunken", "tint"]
        pairs = [(ink, ground, 4.5) for ink in ("text", "faint") for ground in grounds]
        pairs += [(ink, f"{ink}-tint", 4.5) for ink in ("warning", "error")]
        pairs += [("accent", "card", 4.5), ("on-accent", "accent", 4.5), ("edge", "card", 3)]
        colour = "return getComputedStyle(document.body).getPropertyValue('--' + arguments[0])"
        for theme in ("light", "dark"):
            self.browser.emulate(1200, 800, theme)
            self.open()
            for *names, least in pairs:
                colours = [self.browser.script(colour, name) for name in names]
                self.assertGreaterEqual(contrast(*colours), least, (theme, names))

    def test_the_policy_forbids_markup_from_strings(self):
        self.open()
        policy = self.server.get("/").headers["Content-Security-Policy"]
        self.assertRegex(policy, "^default-src 'none'; script-src 'self';")
        with self.assertRaisesRegex(RuntimeError, "TrustedHTML"):
            self.browser.script("document.body.innerHTML = arguments[0]", MARKUP)
        self.assertIn("TrustedHTML", self.browser.take_console()[0]["message"])
        self.assertEqual(self.server.get("/page/absent.js").status, 404)


class Generating(PageTest):
    arguments = ("-m", FIXTURES / "gpt2")

    def test_a_prompt_is_continued(self):
        self.open()
        self.assertEqual(self.browser.read("#input", "computedlabel"), "Prompt")
        self.assertFalse(self.browser.read("#from", "displayed"))
        prompt, continuation = examples("gpt2")[0]
        self.browser.fill("#temperature", "0")
        self.assertEqual(self.answer(prompt), continuation)
        tokens = fixture_cases("gpt2")[0]["results"][0]["tokens"]
        self.assertRegex(self.browser.read("#status"), f"^{len(tokens)} tokens in ")
        self.browser.fill("#max-tokens", "3")
        self.assertEqual(self.answer(prompt).split(), continuation.split()[:3])
        self.assertEqual(len(self.browser.texts("#warnings li")), 1)
        self.assertIn("limit", self.browser.read("#warnings"))
        self.assert_fits_a_phone()

    def test_stop_aborts_the_request(self):
        self.open()
        with self.paused_server():
            self.send("balu")
            self.browser.click("#stop")
        self.assertEqual((self.browser.read("#status"), self.focused()), ("Stopped", "output"))
        wait_until(lambda: self.aborted("/v1/completions") == [True], "the abort")

    def test_a_refusal_gives_the_reason(self):
        self.refusals = ["completions .* 400"]
        self.open()
        self.answer(200 * "balu ")
        self.assertIn("128", self.browser.read("#error"))

    def test_an_encoder_decoder_has_an_input_and_an_output(self):
        self.open(self.start("-m", FIXTURES / "bart"))
        labels = [self.browser.read(pane, "computedlabel") for pane in ("#input", "#output")]
        self.assertEqual(labels, ["Input", "Output"])
        text, summary = examples("bart")[0]
        self.assertEqual(self.answer(text), summary)


class OtherModels(PageTest):
    def offered(self, picker):
        self.browser.click(picker)
        codes = self.browser.texts(f"{picker}-list .code")
        self.browser.press(ESCAPE)
        return codes

    def test_a_model_with_prompts_translates_and_generates(self):
        (source, french), *_ = examples("t5", "greedy")
        self.open(self.start("-m", FIXTURES / "t5", "--to", "de"))
        self.assertEqual((self.offered("#from"), self.offered("#to")), (["en"], ["fr", "de"]))
        self.assertTrue(self.browser.read("#swap", "property/hidden"))
        self.pick("#to", "French")
        self.assertEqual(self.answer(source), french)
        self.browser.click("#task-generate")
        self.assertEqual(self.value("#output"), "")
        self.assertEqual(self.answer(f"translate English to French: {source}"), french)
        self.assert_fits_a_phone()

    def test_a_source_that_is_not_needed_can_be_any(self):
        (source, french), *_ = examples("madlad", "greedy")
        self.open(self.start("-m", FIXTURES / "madlad"))
        self.assertTrue(self.browser.read("#tasks", "property/hidden"))
        self.assertEqual(self.value("#from"), "Any language")
        self.assertTrue(self.browser.read("#swap", "property/disabled"))
        self.pick("#to", "fr")
        self.assertEqual(self.answer(source), french)
        self.pick("#from", "English")
        self.assertFalse(self.browser.read("#swap", "property/disabled"))

    def test_a_model_with_a_template_is_sent_a_chat(self):
        chat = json.loads((FIXTURES / "qwen2/expected.json").read_text())["chats"][0]
        (message,) = chat["messages"]
        self.open(self.start("-m", FIXTURES / "qwen2"))
        self.assertEqual(self.browser.read("#input-label"), "Message")
        self.assertEqual(self.answer(message["content"]), chat["result"]["text"])


class Deployed(PageTest):
    KEY = "the-test's-key"
    arguments = ("-m", FIXTURES / "nllb", "--stages", 2, "--base", "/mt/v1", "--api-key", KEY)

    def unlock(self):
        self.refusals = ["plan .* 401"]
        self.open(until="#unlock")
        self.browser.press(self.KEY + ENTER)
        self.wait_for("#desk")

    def test_the_key_is_asked_for_and_kept_for_the_tab(self):
        self.refusals = ["plan .* 401"]
        self.open(path="", until="#unlock")
        self.browser.press("wrong" + ENTER)
        self.wait_for("#key-error", "did not accept")
        self.assert_fits_a_phone()
        self.browser.press(self.KEY + ENTER)
        self.wait_for("#desk")
        self.assertEqual(self.focused(), "input")
        self.open()
        self.pick("#to", "French")
        self.assertEqual(self.answer(ENGLISH), FRENCH)
        lasting = self.browser.script("return JSON.stringify([localStorage, document.cookie])")
        self.assertNotIn(self.KEY, lasting + "".join(self.requested()))

    def test_the_plan_shows_each_stage(self):
        self.unlock()
        plan = self.server.get("/mt/v1/plan", {"Authorization": f"Bearer {self.KEY}"}).json
        stages = plan["replicas"][0]["stages"]
        self.assertEqual(self.browser.texts(".device"), ["cpu", "cpu"])
        for number, stage in enumerate(stages, 1):
            row = f".stage:nth-child({number})"
            layers = re.sub(
                r"(\w+)\.(\d+)-(\d+)",
                lambda run: ", ".join(f"{run[1]}.{n}" for n in range(int(run[2]), int(run[3]) + 1)),
                self.browser.read(f"{row} .layers"),
            )
            self.assertEqual(layers.split(", "), stage["layers"])
            weights = f"weights {stage['bytes']['weights'] / 1024:.0f} KiB"
            self.assertEqual(self.browser.read(f"{row} .parts .weights"), weights)
            style = self.browser.read(f"{row} .bar .cache", "attribute/style")
            share = float(style.removeprefix("width: ").removesuffix("%;")) / 100
            self.assertAlmostEqual(share, stage["bytes"]["cache"] / stage["capacity_bytes"], 5)

    def test_a_lost_replica_is_shown(self):
        self.unlock()
        self.assertEqual(self.browser.texts("#losses"), [""])
        self.browser.script("""
            const parse = Response.prototype.json;
            Response.prototype.json = async function () {
              const body = await parse.call(this);
              if (body.replicas) body.replicas[0].live.failure = "the card is gone";
              return body;
            };""")
        self.wait_for("#losses", "Replica 0 is lost, and the others carry on. The card is gone.")
        self.assertEqual(set(self.browser.texts(".stage .load")), {"lost"})

    def test_the_load_follows_the_work(self):
        def busy():
            self.server.post("/mt/v1/translate", work, {"Authorization": f"Bearer {self.KEY}"})
            return not {"–", "0", "0%"} & set(self.browser.texts(".load, #rate"))

        work = {"source": 200 * [ENGLISH], "tgt_lang": "fra_Latn"}
        self.unlock()
        wait_until(busy, "load")
        wait_until(lambda: self.browser.texts(".load, #rate") == ["0", "0%", "0%"], "rest")

    def test_a_hidden_page_does_not_poll(self):
        self.unlock()
        self.browser.post("/window/minimize")
        try:
            wait_until(lambda: self.browser.script("return document.hidden"), "hiding")
            requests = len(self.requested())
            time.sleep(3)  # Three polls' time. The one in progress may still be logged.
            self.assertLessEqual(len(self.requested()), requests + 1)
        finally:
            self.browser.post("/window/maximize")
        wait_until(lambda: len(self.requested()) > requests + 1, "polling")

    def test_about_has_an_example_for_this_server(self):
        self.unlock()
        self.browser.click("#about-link")
        self.wait_for("#example", f"curl '{self.server.url}/translate'")
        self.assertIn("Bearer $LAYERSPAN_API_KEY", self.browser.read("#example"))
        self.assertRegex(self.browser.read("#about"), r"Version\s+\d+\.\d+")
        self.assertEqual(self.browser.read("#about-model"), "nllb")


class OwnServer(PageTest):
    def test_loading_is_shown(self):
        self.refusals = ["plan .* 503"]
        silent_hub = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(silent_hub.close)
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}"}
        hub |= {"HF_HUB_OFFLINE": None, "HF_TOKEN": None, "no_proxy": "*"}
        self.open(self.start("-m", "some/model", environment=hub, wait=False), until="#connection")
        self.assertIn("The model is loading", self.browser.read("#connection"))
        self.assertFalse(self.browser.read("#desk", "displayed"))

    def test_a_busy_server_says_when_to_try_again(self):
        def refused():
            self.answer(ENGLISH)
            return self.browser.read("#error")

        self.refusals = ["translate .* 429"]
        server = self.start("-m", FIXTURES / "nllb", "--max-queue-bytes", 8192)
        self.open(server)
        with server.socket() as other:
            head = f"POST /translate HTTP/1.1\r\nHost: {server.host}\r\nContent-Length: 6001"
            other.sendall(f"{head}\r\n\r\n{6000 * ' '}".encode())
            message = wait_until(refused, "a refusal")
        self.assertEqual(message, "The server is busy. Try again in 1 second.")

    def test_a_lost_server_is_shown_and_recovered_from(self):
        self.refusals = ["net::ERR_", "503"]
        first = self.start("-m", FIXTURES / "gpt2")
        self.open(first)
        first.stop()
        self.wait_for("#connection", "cannot be reached")
        self.answer(ENGLISH)
        self.assertIn("cannot be reached", self.browser.read("#error"))
        self.start("-m", FIXTURES / "nllb", "--port", first.port)
        self.wait_for("#run", "Translate")
        self.assertEqual(self.browser.texts("#connection, #error"), ["", ""])
        self.pick("#to", "French")
        self.browser.click("#run")
        self.assertEqual(self.result(), FRENCH)

    def test_markup_stays_text(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        name = MARKUP.replace("/", "")
        model = shutil.copytree(FIXTURES / "nllb", Path(folder.name) / name)
        self.open(self.start("-m", model))
        self.assertEqual(self.browser.texts("#model"), [name])
        self.answer(MARKUP)
        self.browser.click("#swap")
        self.assertEqual(self.value("#output"), MARKUP)
        self.assertEqual(self.browser.texts("#made, img[src=x]"), [])
        self.assert_fits_a_phone()


if __name__ == "__main__":
    unittest.main()
