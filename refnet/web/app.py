"""What `serve` answers, as a WSGI application."""

import json
import queue
from http import HTTPStatus
from typing import Any, Callable, Dict, List, Mapping, Optional, Tuple

from refnet.api import RefNet
from refnet.corpus.examples import convert
from refnet.corpus.layouts import questions
from refnet.corpus.records import MAX_RECORD_CHARACTERS, Record, records_in
from refnet.corpus.turns import Reading
from refnet.output import Decoded, line_of
from refnet.scoring.scorer import Scorer
from refnet.settings import DATA, SEARCH, TABLE, with_role
from refnet.util import UserError, decoded, log
from refnet.web.about import about
from refnet.web.answer_queue import AnswerQueue
from refnet.web.hosts import Site, objection

_MAX_BODY_BYTES = 4 * MAX_RECORD_CHARACTERS
_TOO_LONG = f"the body is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters"
_METHODS = {"/": ("GET", "HEAD"), "/health": ("GET", "HEAD"), "/respond": ("POST",)}
_HEADERS = [("X-Content-Type-Options", "nosniff"), ("X-Frame-Options", "DENY"), ("Cache-Control", "no-store")]
Request = Mapping[str, Any]


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, cause: str, **headers: str) -> None:
        self.status, self.cause, self.headers = status, cause, headers


def _body(request: Request) -> str:
    if int(request.get("CONTENT_LENGTH") or 0) > _MAX_BODY_BYTES:
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _TOO_LONG)
    content = bytearray()
    try:
        for block in iter(lambda: request["wsgi.input"].read(1 << 16), b""):
            content += block
            if len(content) > _MAX_BODY_BYTES:
                raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _TOO_LONG)
    except (OSError, ValueError):
        raise Refusal(HTTPStatus.BAD_REQUEST, "the body did not arrive whole") from None
    text = decoded(bytes(content), "the body")
    if len(text) > MAX_RECORD_CHARACTERS:
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, _TOO_LONG)
    return text


def _refuse_settings(record: Record) -> None:
    """They would be passed over like any other key. A conversation may well have `actions` of its own."""
    for name in with_role(DATA, SEARCH):
        if record.has(name) and (not TABLE[name].choices or record.get(name) in TABLE[name].choices):
            raise UserError(f"`{name}` is the same for all requests: start the server with --{name}")


class WebApp:
    """`local` says that it listens on loopback, where only this machine's own names and the `public` one reach it."""

    def __init__(self, model: RefNet, reading: Reading, page: str, local: bool, public: Optional[Site] = None) -> None:
        self._settings, self._answers = model.settings, AnswerQueue(model)
        self._reading, self._page, self._local, self._public = reading, page.encode(), local, public
        # A page can outlive the server that gave it, so each answer says which model it is from.
        self._about = {"RefNet-Model": json.dumps(about(model.settings))}

    def __call__(self, request: Request, start: Callable[[str, List[Tuple[str, str]]], Any]) -> List[bytes]:
        status, headers = HTTPStatus.OK, self._about
        try:
            self._admit(request)
            answer = self._respond(request) if request["PATH_INFO"] == "/respond" else {"status": "ok"}
        except Refusal as refusal:
            status, answer, headers = refusal.status, {"error": refusal.cause}, refusal.headers
        except UserError as error:
            status, answer = HTTPStatus.BAD_REQUEST, {"error": str(error)}
        except queue.Full:
            status, answer, headers = (
                HTTPStatus.SERVICE_UNAVAILABLE,
                {"error": "the queue is full"},
                {"Retry-After": "1"},
            )
        except Exception as error:  # whose message could hold a user's text
            log.error("A request failed with %s", type(error).__name__)
            status, answer = (
                HTTPStatus.INTERNAL_SERVER_ERROR,
                {"error": f"the model failed with {type(error).__name__}"},
            )
        is_page = request["PATH_INFO"] == "/" and status == HTTPStatus.OK
        body, kind = (
            (self._page, "text/html; charset=utf-8") if is_page else (json.dumps(answer).encode(), "application/json")
        )
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), **headers}
        start(f"{status.value} {status.phrase}", [*headers.items(), *_HEADERS])
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

    def _admit(self, request: Request) -> None:
        host, path = request.get("HTTP_HOST", "localhost"), request["PATH_INFO"]
        cause = objection(host, request.get("HTTP_ORIGIN"), self._local, self._public)
        if cause:
            raise Refusal(HTTPStatus.FORBIDDEN, cause)
        if path not in _METHODS:
            raise Refusal(HTTPStatus.NOT_FOUND, "there is only POST /respond, GET /health and GET /")
        if request["REQUEST_METHOD"] not in _METHODS[path]:
            allowed = _METHODS[path]
            raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"{path} takes {allowed[0]}", Allow=", ".join(allowed))

    def _respond(self, request: Request) -> Dict[str, Any]:
        text = _body(request)
        if text.lstrip().startswith("["):
            raise UserError("the body must be one object in braces, not a list")
        records = list(records_in(text, "the body"))
        for record in records:
            _refuse_settings(record)
        turns = [turn for record in records for turn in questions(record, self._reading)]
        if len(turns) != 1:
            raise UserError(f"the body must be one JSON record with one question, and it has {len(turns):,}")
        turn = turns[0]._replace(example_id=turns[0].example_id or "1")
        example = convert(turn, self._settings.max_bac_enc_steps).example
        response = self._answers.answer(example)
        return Decoded(example, response, Scorer().add(line_of(example, response))).fields(self._settings.n_best > 1)
