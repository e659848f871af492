import http.client
import io
import json
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import serving

from helpers import decoded, fails, named, read_lines, start
from refnet.corpus.turns import Reading
from refnet.web import answer_queue
from refnet.web.app import WebApp
from refnet.web.hosts import public_site

TURN = {"background": "The film is slow but the ending is great.", "context": "How was the ending?"}


def call(app, body=TURN, method="POST", path="/respond", **headers):
    content, status = body if isinstance(body, bytes) else json.dumps(body).encode(), []
    request = {"REQUEST_METHOD": method, "PATH_INFO": path, "wsgi.input": io.BytesIO(content), **headers}
    (answer,) = app(request, lambda line, _: status.append(int(line[:3])))
    return status[0], json.loads(answer)


@pytest.fixture(scope="module")
def app(tiny_model):
    return WebApp(tiny_model, Reading(), "page", local=True)


@pytest.mark.parametrize(
    "request_, status, cause",
    [
        ({"body": b'{"background": '}, 400, "not JSON"),
        ({"body": b"\xff"}, 400, "not UTF-8"),
        ({"body": b""}, 400, "one JSON record"),
        ({"body": [TURN]}, 400, "not a list"),
        ({"body": {**TURN, "context": {}}}, 400, "`context` must be text"),
        ({"body": {**TURN, "background": " "}}, 400, "the background is empty"),
        ({"body": {**TURN, "beam_size": 4}}, 400, "start the server with --beam_size"),
        ({"body": {**TURN, "actions": "quote"}}, 400, "start the server with --actions"),
        ({"body": b" " * 10_000_001}, 413, "longer than the limit"),
        ({"CONTENT_LENGTH": "9" * 12}, 413, "longer than the limit"),
        ({"method": "GET"}, 405, "takes POST"),
        ({"method": "GET", "path": "/../README.md"}, 404, "there is only"),
        ({"HTTP_HOST": "localhost.example.com"}, 403, "Host header"),
        ({"HTTP_HOST": "localhost:1", "HTTP_ORIGIN": "http://localhost:2"}, 403, "another origin"),
    ],
    ids=range(14),
)
def test_a_mistake_gets_its_cause(app, request_, status, cause):
    found, answer = call(app, **request_)
    assert found == status and cause in answer["error"]


@pytest.mark.parametrize(
    "public, host, origin, status",
    [
        ("", "127.0.0.1:8000", "https://chat.test", 403),
        ("", "[::1]:8000", "http://[::1]:8000", 200),
        ("chat.test", "127.0.0.1:8000", "https://chat.test", 200),
        ("chat.test", "chat.test", "https://chat.test", 200),
        ("chat.test", "chat.test:8443", "https://chat.test:8443", 200),
        ("chat.test", "localhost:8000", "http://localhost:8000", 200),
        ("chat.test:8443", "chat.test", "https://chat.test:8443", 200),
        ("chat.test:443", "127.0.0.1:8000", "https://chat.test", 200),
        (" https://Chat.Test/refnet/", "chat.test", "https://chat.test", 200),
        ("café.test", "xn--caf-dma.test", "https://xn--caf-dma.test", 200),
        ("chat.test", "chat.test", "https://chat.test:8443", 403),
        ("chat.test:8443", "127.0.0.1:8000", "https://chat.test", 403),
        ("chat.test", "chat.test", "https://chat.test.other.test", 403),
        ("chat.test", "chat.test", "null", 403),
        ("chat.test", "chat.test", "", 403),
        ("chat.test", "other.test", "https://chat.test", 403),
        ("chat.test", "my.chat.test", "https://my.chat.test", 403),
        ("chat.test", "other.test@chat.test", "https://chat.test", 403),
        ("chat.test", "[", "https://chat.test", 403),
    ],
)
def test_a_public_host_admits_its_own_pages_and_no_others(tiny_model, public, host, origin, status):
    app = WebApp(tiny_model, Reading(), "", True, public_site(public))
    found, answer = call(app, method="GET", path="/health", HTTP_HOST=host, HTTP_ORIGIN=origin)
    assert found == status and ("--public_host" in answer.get("error", "")) == (status == 403)


@pytest.mark.parametrize("name", ["*", "a.test,b.test", "a.test b.test", "a.test:port", "https://", " "])
def test_a_public_host_is_one_name(name):
    assert "--public_host takes one name" in fails("serve", public_host=name)


@pytest.fixture(scope="module")
def port(app):
    with serving(app) as port:
        yield port


def statuses(port, *requests):
    """Of requests that are sent over one connection, each whole before its answer is read."""
    with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
        for request in requests:
            connection.sendall(request)
            response = http.client.HTTPResponse(connection)
            response.begin()
            response.read()
            yield response.status, response.will_close


def post(body, header="Transfer-Encoding: chunked", path="/respond"):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n".encode() + body


def chunked(*pieces, trailer=b""):
    return b"".join(b"%x;note\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n" + trailer + b"\r\n"


def test_a_connection_outlives_chunks_trailers_and_refusals(port):
    turn = json.dumps(TURN).encode()
    requests = [
        (post(chunked(turn[:9], turn[9:])), 200),
        (post(chunked(turn, trailer=b"Digest: 1\r\nNote: 2\r\n")), 200),
        (post(chunked(turn, b" " * 200_000), path="/nowhere"), 404),
        (post(chunked(turn, trailer=b"Digest: 1\r\n"), path="/health"), 405),
        (post(chunked(turn), "Transfer-Encoding: chunked\r\nOrigin: http://other.test"), 403),
        (post(chunked(b"{")), 400),
        (post(turn, f"Content-Length: {len(turn)}", "/nowhere"), 404),
        (post(turn, f"Content-Length: {len(turn)}"), 200),
    ]
    assert list(statuses(port, *(request for request, _ in requests))) == [(status, False) for _, status in requests]


@pytest.mark.parametrize(
    "request_",
    [post(b"-1\r\n"), post(b"1\r\n{}\r\n"), post(b"0\r\n" + b"a: b\r\n" * 11_000), post(b"", "Content-Length: -1")],
    ids=["no size", "another size", "endless trailer", "negative length"],
)
def test_a_body_without_a_clear_end_closes_its_connection(port, request_):
    assert list(statuses(port, request_)) == [(400, True)]


def test_a_body_far_over_the_limit_gets_its_413_whether_or_not_it_is_sent(port):
    body = b" " * 60_000_000
    for request in (
        post(body, f"Content-Length: {len(body)}"),
        post(chunked(body)),
        post(b"", f"Content-Length: {10**12}"),
    ):
        assert list(statuses(port, request)) == [(413, True)]


def test_waiting_requests_are_batched_a_bad_one_fails_alone_and_a_full_queue_is_refused(tiny_model, monkeypatch):
    real, batches, busy, go = tiny_model.answer_all, [], threading.Event(), threading.Event()

    def answer_all(examples):
        batches.append(len(examples))
        busy.set()
        go.wait()
        if any(example.example_id == "bad" for example in examples):
            raise ValueError
        return real(examples)

    monkeypatch.setattr(answer_queue, "MAX_WAITING", 3)
    monkeypatch.setitem(vars(tiny_model), "answer_all", answer_all)
    monkeypatch.setitem(vars(tiny_model), "streams", 1)
    app = WebApp(tiny_model, Reading(), "", local=True)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(call, app)]
        busy.wait()
        calls += [pool.submit(call, app, {**TURN, "example_id": name}) for name in ("a", "bad", "b")]
        while not app._answers._waiting.full():
            busy.wait(0.001)
        refused = call(app)[0]
        go.set()
    assert (refused, [each.result()[0] for each in calls], batches[:2]) == (503, [200, 200, 500, 200], [1, 3])


def test_without_the_extra_the_message_installs_it(experiment, monkeypatch):
    monkeypatch.setitem(sys.modules, "cheroot", None)
    monkeypatch.delitem(sys.modules, "refnet.web.server", raising=False)
    assert "-m pip install '.[serve]'" in fails("serve", **named(experiment))


@pytest.mark.slow
def test_the_server_answers_as_decode_does_and_finishes_its_work_on_sigterm(experiment, raw, tmp_path):
    process = start("serve", port=0, public_host="chat.test", **named(experiment))
    wanted, _ = decoded(experiment, tmp_path / "out", data_path=raw)
    port = int(next(line for line in process.stdout if line.startswith("Serving")).rsplit(":", 1)[1].strip("/\n"))

    def sent(record):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("POST", "/respond", json.dumps(record))
        return connection

    with socket.create_connection(("127.0.0.1", port)) as slow:
        slow.sendall(b"POST /respond HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        assert "the port is in use" in fails("serve", port=port, **named(experiment))
        sent(TURN).close()
        connections = [sent(record) for record in read_lines(raw / "test.jsonl")]
        for connection, line in zip(connections, wanted):
            figures = {name: pytest.approx(line[name], abs=1e-4) for name in ("score", "confidence")}
            assert json.load(connection.getresponse()) == {**line, **figures}
        health = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        health.request("GET", "/health", headers={"Host": "chat.test"})
        assert health.getresponse().status == 200
        process.send_signal(signal.SIGTERM)
        with pytest.raises(ConnectionRefusedError):
            for _ in range(10_000):
                socket.create_connection(("127.0.0.1", port)).close()
                threading.Event().wait(0.005)
        slow.sendall(json.dumps(TURN)[1:].ljust(98).encode())
        assert slow.recv(12) == b"HTTP/1.1 200"
    assert process.stdout.read() == "Stopped.\n" and process.wait() == 143
