"""Talk about a text file."""

import os
import signal
import sys
from pathlib import Path

from refnet import api
from refnet.corpus.documents import is_long
from refnet.corpus.records import MAX_RECORD_CHARACTERS
from refnet.corpus.turns import EARLIER_CHARACTERS, Talk
from refnet.responses import Response
from refnet.runtime.signals import Stopped
from refnet.settings import Flags
from refnet.util import UserError, log, printable, read_text

_HIGHLIGHT, _PLAIN = "\033[1;33m", "\033[0m"
_OPEN, _CLOSE = "\ue000", "\ue001"  # private characters that hold the marks' places


def highlighted(response: Response) -> str:
    """The response on one line, its quotes in colour on a terminal and in brackets elsewhere."""
    if not response.answerable:
        return f"(declined: no answer was found; confidence {response.confidence:.2f})"
    before, after = (_HIGHLIGHT, _PLAIN) if sys.stdout.isatty() and "NO_COLOR" not in os.environ else ("[", "]")
    line = printable(" ".join(response.marked(_OPEN, _CLOSE).split()))
    return line.replace(_OPEN, before).replace(_CLOSE, after)


def read_background(path: Path) -> str:
    """The document to talk about."""
    background = read_text(path, 4 * MAX_RECORD_CHARACTERS)
    if "\0" in background:
        raise UserError(f"{path} is not UTF-8 text (it has zero bytes); save it as UTF-8")
    if not background.strip():
        raise UserError(f"{path} is empty")
    if len(background) + 2 * EARLIER_CHARACTERS > MAX_RECORD_CHARACTERS:
        raise UserError(f"{path} and a conversation are longer than the limit of {MAX_RECORD_CHARACTERS:,} characters")
    return background


def run(flags: Flags) -> None:
    """Answers each line of standard input, with the earlier turns as context, until it ends or Ctrl-C."""
    if sys.stdin is None:
        raise UserError("standard input is closed, and chat reads the turns from it")
    background = read_background(flags.required("background_path"))
    model = api.named_by(flags)
    limit = model.settings.max_bac_enc_steps
    if is_long(background, limit):
        log.info("The text has over %d tokens, so each answer comes from the passage that best fits the talk.", limit)
    typing = sys.stdin.isatty()
    if typing:
        import readline  # noqa: F401  (importing it gives `input` line editing and history)

        log.info("Ask about the text. Ctrl-D ends.")
    talk = Talk()
    try:
        while True:
            turn = input("you> " if typing else "").lstrip("\ufeff").strip()
            if turn.encode("utf-8"):  # which fails on the escapes that stand for undecodable bytes
                talk.add(turn)
                response = model.respond(background, talk.context())
                if response.answerable:
                    talk.add(response.response)
                print("refnet> " * typing + highlighted(response), flush=True)
    except (EOFError, Stopped) as end:
        if isinstance(end, Stopped) and end.number != signal.SIGINT:
            raise
        if typing:
            print()
    except UnicodeError:
        raise UserError("standard input is not UTF-8") from None
