"""Who may use the server: keys, Host names and other sites' pages."""

import socket
import tempfile
import unittest
from pathlib import Path

from harness import ServerTest, run_to_end
from translating import MODEL, SHORT, TARGETS, TO_FRENCH, head, reply_on

KEY = "k3y-for-the-test"
SITE = "https://reader.example"
QUERY = "/translate?source=a"


def cors_headers(reply):
    return [name for name in reply.headers if name.lower().startswith("access-control")]


class Defaults(ServerTest):
    arguments = (*TO_FRENCH, "--log-requests", "--allowed-hosts", "proxy.example, b.example:81")

    def test_it_binds_loopback_and_says_how_to_open_it(self):
        self.assertEqual(self.server.host, "127.0.0.1")
        self.assertIn(f"ready: open http://127.0.0.1:{self.server.port}/\n", self.server.log)
        self.assertIn("--host 0.0.0.0", self.server.log)

    def test_the_host_must_be_one_of_its_names(self):
        own = ("localhost", "LOCALHOST:80", "app.localhost", "127.0.0.1:1", "[::1]:6060")
        for host in (*own, "proxy.example", "proxy.example:443", "b.example:81"):
            self.assertEqual(self.server.get(QUERY, {"Host": host}).status, 200, host)
        others = ("other.example", "localhost.example", "notlocalhost", "127.0.0.1.example", "[")
        for host in (*others, "192.0.2.1", "example", "b.example:82", ""):
            for path in (QUERY, "/health", "/"):
                self.assert_error(self.server.get(path, {"Host": host}), 403, "--allowed-hosts")

    def test_there_is_no_cors(self):
        asks = {"Origin": SITE, "Access-Control-Request-Method": "POST"}
        self.assertEqual(cors_headers(self.server.request("OPTIONS", "/translate", None, asks)), [])
        self.assertEqual(cors_headers(self.server.get("/languages", {"Origin": SITE})), [])

    def test_other_sites_cannot_set_the_model_off(self):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        for origin in (SITE, "null", f"http://127.0.0.1:{self.server.port + 1}"):
            reply = self.server.post("/translate", "source=a", form | {"Origin": origin})
            self.assert_error(reply, 403, "--cors")
        plain = {"Content-Type": "text/plain; application/json", "Origin": SITE}
        self.assertEqual(self.server.post("/v1/completions", '{"prompt":"a"}', plain).status, 403)
        image = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}
        self.assert_error(self.server.get(QUERY, image), 403, "--cors")

    def test_its_own_page_extensions_and_followed_links_can(self):
        for headers in (
            {"Origin": self.server.url},
            {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"},
            {"Origin": "moz-extension://1234", "Sec-Fetch-Site": "cross-site"},
            {"Origin": "chrome-extension://abcd"},
            {"Sec-Fetch-Site": "none", "Sec-Fetch-Mode": "no-cors"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "cors"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-User": "?1"},
        ):
            self.assertEqual(self.server.get(QUERY, headers).status, 200, headers)
        self.assertEqual(self.server.post("/translate", SHORT, {"Origin": "null"}).status, 200)

    def test_users_text_stays_out_of_logs_metrics_and_headers(self):
        replies = [
            self.server.get("/translate?source=private"),
            self.server.get("/translate?source=a&tgt_lang=private"),
            self.server.get("/private"),
            self.server.get("/page/private"),
            self.server.request("private", "/translate"),
            self.server.get("/health", {"Host": "private"}),
        ]
        self.assertEqual([reply.status for reply in replies], [200, 400, 404, 404, 405, 403])
        for reply in replies:
            self.assertNotIn("private", str(reply.headers))
            self.assertEqual(reply.headers["X-Content-Type-Options"], "nosniff")
        self.assertRegex(self.server.log, r"/translate 405 [\d.]+ ms\n")
        self.assertNotIn("private", self.server.log + str(self.server.metrics()))


class Configured(ServerTest):
    def file_with(self, text):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        path = Path(folder.name) / "file"
        path.write_bytes(text.encode())
        return path

    def test_a_key_is_needed_for_all_but_health_and_the_page(self):
        server = self.start(*TO_FRENCH, "--api-key", KEY, "--log-requests")
        for headers in (
            {"Authorization": f"Bearer {KEY}"},
            {"authorization": f"bearer  {KEY}"},
            {"X-API-Key": KEY},
        ):
            self.assertEqual(
                server.post("/translate", SHORT, headers).json["translation"], TARGETS[:1]
            )
        for wrong in ("", "Bearer", f"Bearer {KEY[:-1]}", f"Bearer {KEY}x", f"Basic {KEY}", KEY):
            self.assert_error(
                server.post("/translate", SHORT, {"Authorization": wrong}), 401, "key"
            )
        for path in (QUERY, "/languages", "/plan", "/metrics", "/v1/models"):
            reply = server.get(path, {"X-API-Key": ""})
            self.assertEqual((reply.status, reply.headers["WWW-Authenticate"]), (401, "Bearer"))
        for path in ("/health", "/", "/about"):
            self.assertEqual(server.get(path).status, 200)
        with server.socket() as peer:
            peer.sendall(head(length=1000))
            self.assert_error(reply_on(peer), 401, "key")
        self.assertNotIn(
            KEY[:-1], server.log + server.get("/plan", {"X-API-Key": KEY}).body.decode()
        )

    def test_a_key_may_come_from_a_file_a_config_or_the_environment(self):
        config = self.file_with(f'server = {{ api_key = "{KEY}"; }};')
        for flags, variable in (
            (("--api-key-file", self.file_with(KEY + "\r\n")), "overridden"),
            (("--api-key-file", self.file_with("\ufeff" + KEY)), "overridden"),
            (("-c", config), "overridden"),
            ((), KEY),
        ):
            server = self.start(*MODEL, *flags, environment={"LAYERSPAN_API_KEY": variable})
            self.assertEqual(server.get(QUERY, {"X-API-Key": "overridden"}).status, 401)
            self.assertEqual(server.get(QUERY, {"X-API-Key": KEY}).status, 200)

    def test_a_bad_setting_never_gives_an_open_server(self):
        blank = self.file_with(" \n")
        for flags, variables, says in (
            (("--api-key", ""), {}, "empty"),
            (("--api-key-file", blank), {}, "empty"),
            (("--api-key-file", f"{blank}-absent"), {}, "cannot read"),
            (("--api-key-file", blank.parent), {}, "cannot read"),
            (("--api-key-file", self.file_with(f"{KEY}\n{KEY}")), {}, "one line"),
            (("--api-key-file", blank, "--api-key", KEY), {}, "not both"),
            (("--api-key-file", blank, "--trace", blank), {}, "also the file of --api-key-file"),
            ((), {"LAYERSPAN_API_KEY": ""}, "LAYERSPAN_API_KEY is empty"),
            (("--cors", SITE + "/"), {}, "final slash"),
            (("--cors", "reader.example"), {}, "origin"),
            (("--base", "/a b"), {}, "--base"),
        ):
            status, log = run_to_end("serve", *MODEL, "--port", 0, *flags, environment=variables)
            self.assertEqual(status, 2, log)
            self.assertRegex(log, says)
            self.assertNotRegex(log, f"listening|{KEY}")

    def test_a_saved_plan_neither_copies_nor_drops_a_key(self):
        config = self.file_with(f'server = {{ api_key = "{KEY}"; }};')
        saved = config.with_name("saved.cfg")
        status, log = run_to_end("plan", *MODEL, "-c", config, "--save", saved)
        self.assertEqual((status, saved.exists()), (2, False))
        self.assertIn("api_key_file", log)
        config.write_text(f'server = {{ api_key_file = "{self.file_with(KEY)}"; }};')
        self.assertEqual(run_to_end("plan", *MODEL, "-c", config, "--save", saved)[0], 0)
        self.assertNotIn(KEY, saved.read_text())
        self.assertEqual(self.start("-c", saved).get(QUERY).status, 401)

    def test_cors_is_for_the_listed_origins(self):
        server = self.start(*MODEL, "--cors", f"http://a.example,{SITE}", "--api-key", KEY)
        asks = {"Origin": SITE, "Access-Control-Request-Method": "POST"}
        preflight = server.request("OPTIONS", "/translate", None, asks)
        self.assertEqual(preflight.status, 200)
        self.assertIn("POST", preflight.headers["Access-Control-Allow-Methods"])
        self.assertIn("Authorization", preflight.headers["Access-Control-Allow-Headers"])
        for reply in (preflight, server.get(QUERY, {"Origin": SITE})):
            self.assertEqual(reply.headers["Access-Control-Allow-Origin"], SITE)
            self.assertEqual(reply.headers["Vary"], "Origin")
        for origin in (SITE + ".example", SITE[:-1], "null"):
            reply = server.request("OPTIONS", "/translate", None, asks | {"Origin": origin})
            self.assertEqual(cors_headers(reply), [])

    def test_cors_for_everyone(self):
        reply = self.start(*MODEL, "--cors", "*").get(QUERY, {"Origin": SITE})
        self.assertEqual((reply.status, reply.headers["Access-Control-Allow-Origin"]), (200, "*"))

    def test_an_open_address_without_a_key_gets_a_warning(self):
        no_model = ("serve", "-m", "absent/model", "--host", "0.0.0.0", "--port", 0)
        self.assertIn("warning: there is no API key", run_to_end(*no_model)[1])
        _, log = run_to_end(*no_model, "--api-key", KEY)
        self.assertIn("listening on http://0.0.0.0:", log)
        self.assertNotIn("warning", log)

    def test_the_host_may_be_a_name(self):
        server = self.start(*MODEL, "--host", "localhost")
        self.assertEqual(server.get(QUERY, {"Host": "other.example"}).status, 403)

    def test_the_host_may_be_ipv6(self):
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest("this machine has no IPv6")
        server = self.start(*MODEL, "--host", "::1")
        self.assertEqual(server.url, f"http://[::1]:{server.port}")
        self.assertEqual(server.get(QUERY, {"Host": "other.example"}).status, 403)


if __name__ == "__main__":
    unittest.main()
