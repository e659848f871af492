"""Talk about a text file."""

import logging
import os
import signal
import sys
from pathlib import Path
from typing import List

from refnet import api
from refnet.corpus.records import MAX_RECORD_CHARACTERS
from refnet.corpus.tokens import tokenize
from refnet.responses import Response
from refnet.runtime.signals import Stopped
from refnet.settings import Flags
from refnet.util import UserError, log, printable, read_text

_HIGHLIGHT, _PLAIN = "\033[1;33m", "\033[0m"
_OPEN, _CLOSE = "\ue000", "\ue001"  # private characters that hold the marks' places


def highlighted(response: Response) -> str:
    """The response on one line, its quotes in colour on a terminal and in brackets elsewhere."""
    if not response.answerable:
        return f"(declined: its confidence is only {response.confidence:.2f})"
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
    return background


def run(flags: Flags) -> None:
    """Answers each line of standard input, with the earlier turns as context, until it ends or Ctrl-C."""
    if sys.stdin is None:
        raise UserError("standard input is closed, and chat reads the turns from it")
    background = read_background(flags.required("background_path"))
    model = api.named_by(flags)
    length, limit = len(tokenize(background)), model.settings.max_bac_enc_steps
    if length > limit:
        log.info("The text has %s tokens, so each answer reads the %d that best match the talk.", f"{length:,}", limit)
    typing = sys.stdin.isatty()
    if typing:
        import readline  # noqa: F401  (importing it gives `input` line editing and history)

        log.info("Ask about the text. Ctrl-D ends.")
    log.setLevel(logging.ERROR)  # the shortening has been said once, and need not be at each turn
    history: List[str] = []
    try:
        while True:
            turn = input("you> " if typing else "").lstrip("\ufeff").strip()
            if turn.encode("utf-8"):  # which fails on the escapes that stand for undecodable bytes
                response = model.respond(background, [*history, turn])
                history += [turn, response.response] if response.answerable else [turn]
                print("refnet> " * typing + highlighted(response), flush=True)
    except (EOFError, Stopped) as end:
        if isinstance(end, Stopped) and end.number != signal.SIGINT:
            raise
        if typing:
            print()
    except UnicodeError:
        raise UserError("standard input is not UTF-8") from None
