"""Limits on size, number and time, and what one request may do to another."""

import http.client
import json
import select
import socket
import unittest

from harness import ServerTest, receive, wait_until
from translating import (
    QUEUE,
    SHORT,
    SHORT_BODY,
    SLOWLY,
    SOURCES,
    TARGETS,
    TO_FRENCH,
    WAITING,
    head,
    reply_on,
    start_long_request,
)

JSON = {"Content-Type": "application/json"}
MIB = 1 << 20


def is_readable(peer, seconds=0):
    return bool(select.select([peer], [], [], seconds)[0])


class Sizes(ServerTest):
    arguments = (
        *TO_FRENCH,
        "--max-body-bytes",
        2 * MIB,
        "--max-items",
        3,
        "--max-queue-bytes",
        4 * MIB,
    )

    def tearDown(self):
        self.server.wait_for_metric(QUEUE, lambda held: held == 0)

    def test_a_body_may_reach_the_limit_and_no_more(self):
        for wrap in (bytes, lambda body: iter([body[:100], body[100:]])):
            full = SHORT_BODY.ljust(2 * MIB)
            reply = self.server.post("/translate", wrap(full), JSON)
            self.assertEqual(reply.json["translation"], TARGETS[:1])
            for extra in (1, 30 * MIB):
                reply = self.server.post("/translate", wrap(full + b" " * extra), JSON)
                self.assert_error(reply, 413, "2097152 bytes .--max-body-bytes")

    def test_a_declared_length_is_refused_before_the_body(self):
        for headers in ((), ("Expect: 100-continue",)):
            with self.server.socket() as peer:
                peer.sendall(head(*headers, length=1 << 40))
                self.assertEqual(peer.recv(12), b"HTTP/1.1 413")

    def test_a_body_has_one_way_to_end(self):
        chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(SHORT_BODY), SHORT_BODY)
        for start in (
            head("Transfer-Encoding: chunked", length=len(chunks)),
            head("Transfer-Encoding: gzip"),
        ):
            with self.server.socket() as peer:
                peer.sendall(start + chunks)
                reply = reply_on(peer)
                self.assertIn(reply.status, (400, 501))  # the second is newer libmicrohttpd's own
                self.assertEqual(reply.headers["Connection"], "close")

    def test_items(self):
        self.assertEqual(self.server.post("/translate", {"source": SOURCES[:3]}).status, 200)
        self.assert_error(
            self.server.post("/translate", {"source": SOURCES[:4]}), 413, "4 texts.* 3 "
        )
        self.assert_error(self.server.get("/translate?" + "source=a&" * 4), 413, "--max-items")

    def test_one_text(self):
        self.assertEqual(self.server.post("/translate", {"source": " " * MIB}).status, 200)
        reply = self.server.post("/translate", {"source": ["", " " * (MIB + 1)]})
        self.assert_error(reply, 413, r"source\[1\] has 1048577 bytes")

    def test_what_swells_in_memory_counts_for_more_than_its_bytes(self):
        for body in ({"source": "a\n" * 100000}, SHORT | {"unused": [{}] * 100000}):
            self.assert_error(self.server.post("/translate", body), 413, "--max-queue-bytes")

    def test_a_queue_full_of_large_requests_has_room_for_small_ones(self):
        large = SHORT_BODY.ljust(MIB)
        peers = [self.server.socket() for _ in range(3)]
        for peer in peers:
            self.addCleanup(peer.close)
            peer.sendall(head(length=MIB) + large[:-1])
        self.server.wait_for_metric(QUEUE, lambda held: held == 3 * MIB)
        for body in (large, iter([large])):
            reply = self.server.post("/translate", body, JSON)
            self.assert_error(reply, 429, "queue is full")
            self.assertEqual(reply.headers["Retry-After"], "1")
        self.assertEqual(self.server.post("/translate", SHORT).json["translation"], TARGETS[:1])
        peers.pop().close()
        self.server.wait_for_metric(QUEUE, lambda held: held == 2 * MIB)
        for peer in peers:
            peer.sendall(large[-1:])
            self.assertEqual(reply_on(peer).json["translation"], TARGETS[:1])


class Sharing(ServerTest):
    def test_connections(self):
        server = self.start(*TO_FRENCH, "--max-connections", 2)
        held = [server.connect(), server.connect()]

        def takes_a_place(connection):
            connection.request("GET", "/languages")
            response = connection.getresponse()
            response.read()
            return response.status == 200

        for connection in held:
            self.addCleanup(connection.close)
            wait_until(lambda c=connection: takes_a_place(c), "a place")
        reply = server.post("/translate", SHORT)
        self.assert_error(reply, 429, "--max-connections")
        self.assertEqual(
            (reply.headers["Retry-After"], reply.headers["Connection"]), ("1", "close")
        )
        self.assertEqual(server.get("/health").status, 200)
        self.assertTrue(takes_a_place(held[0]))
        held[1].close()
        wait_until(lambda: server.post("/translate", SHORT).status == 200, "the freed place")

    def test_a_text_counts_for_each_job_made_of_it(self):
        server = self.start(*TO_FRENCH, "--max-queue-bytes", MIB)
        body = {"prompt": " " * (300 << 10), "src_lang": "eng_Latn"}
        self.assertEqual(server.post("/v1/completions", body | {"n": 2}).status, 200)
        reply = server.post("/v1/completions", body | {"n": 3})
        self.assertIn("--max-queue-bytes", reply.json["error"]["message"])

    def test_short_requests_overtake_a_long_one_and_a_disconnect_cancels_it(self):
        server = self.start(*SLOWLY)
        long = start_long_request(server)
        self.assertEqual(server.post("/translate", SHORT).status, 200)
        self.assertGreater(server.metrics()[WAITING], 40000)
        self.assertFalse(is_readable(long.sock))
        long.close()
        for name in (WAITING, "layerspan_running_sentences", QUEUE):
            server.wait_for_metric(name, lambda value: value == 0)
        metrics = server.metrics()
        self.assertEqual(metrics["layerspan_cancelled_requests_total"], 1)
        self.assertLess(metrics["layerspan_sentences_total"], 40000)
        self.assertEqual(server.post("/translate", SHORT).status, 200)


class Time(ServerTest):
    def assert_dropped(self, peer, trickle=b""):
        def is_dropped():
            try:
                peer.sendall(trickle)
                return is_readable(peer, 0.1) and peer.recv(1) == b""
            except ConnectionError:
                return True

        with peer:
            self.assertTrue(wait_until(is_dropped, "the server to hang up"))

    def test_slow_senders_are_dropped_while_a_request_that_waits_is_not(self):
        server = self.start(*SLOWLY, "--client-timeout", 1, "--drain-timeout", 0)
        waiting = start_long_request(server)
        self.assert_dropped(server.socket())
        for start in (b"GET /", b"GET / HTTP/1.1\r\nName: ", head(length=MIB)):
            peer = server.socket()
            peer.sendall(start)
            self.assert_dropped(peer, trickle=b"a")
        self.assertFalse(is_readable(waiting.sock))
        server.process.terminate()
        self.assert_error(receive(waiting), 503, "shut down")
        self.assertEqual(server.wait(), 0)

    def test_a_reader_that_stalls_is_dropped(self):
        server = self.start(*TO_FRENCH, "--client-timeout", 2, "--max-body-bytes", 32 * MIB)
        body = json.dumps({"source": [" " * MIB] * 16}).encode()
        with server.socket() as peer:
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
            peer.sendall(head(length=len(body)) + body)
            wait_until(lambda: is_readable(peer), "the reply to begin")
            server.wait_for_metric(QUEUE, lambda held: held == 0)
            self.assertRaises(http.client.IncompleteRead, reply_on, peer)


if __name__ == "__main__":
    unittest.main()
