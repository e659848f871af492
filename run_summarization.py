"""The command: turns flags into a call of one mode, and a user's mistake into a message."""

import gc
import importlib
import io
import logging
import os
import signal
import sys
from typing import List

from refnet.runtime.allocator import keep_freed_memory
from refnet.runtime.signals import Stopped, stopping_at_once, stopping_by_exception
from refnet.util import UserError, cause_of, log, printable

# Each mode's file in refnet/commands/, and what it does.
MODES = {
    "prepare": ("prepare", "raw conversations to a vocabulary and .bin files"),
    "train": ("train", "train or resume, validating after each epoch"),
    "eval": ("validation", "score the end-of-epoch checkpoints not yet scored, and mark the best"),
    "decode": ("decode", "write responses, their scores and a report"),
    "score": ("score", "score any system's output.jsonl by the paper's protocol"),
    "compare": ("compare", "one table of several systems, with significance"),
    "reproduce": ("reproduce", "train, decode and compare a grid of models and seeds"),
    "chat": ("chat", "talk about a text file"),
    "serve": ("serve", "answer over HTTP, with a page to talk in"),
    "demo": ("demo", "run it all on a small generated corpus"),
}


class _PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def _run_mode(argv: List[str]) -> None:
    # An exception in the middle of TensorFlow's import can come out as any error, and there is nothing to clear away.
    with stopping_at_once():
        from refnet.backend import tf
        from refnet.commands.flags import help_page, parse

        if len(argv) < 2 or {"-h", "-help", "--help", "--helpfull", "--helpshort"} & set(argv):
            print(help_page({mode: text for mode, (_, text) in MODES.items()}))
            return
        flags = parse(argv, list(MODES))
        keep_freed_memory()
        command = importlib.import_module(f"refnet.commands.{MODES[flags.mode][0]}")
    try:
        command.run(flags)
    except (MemoryError, tf.errors.ResourceExhaustedError):
        raise UserError("out of memory. Lower --batch_size or --max_bac_enc_steps") from None


def run(argv: List[str]) -> int:
    """Runs one command line and returns its exit status."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainLines())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        with stopping_by_exception():
            _run_mode(argv)
            sys.stdout.flush()
    except UserError as error:
        log.error("Error: %s", error)
        return 1
    except BrokenPipeError:  # as with `| head`: the reader has all that it wants
        return 128 + signal.SIGPIPE
    except OSError as error:
        log.error("Error: %s", cause_of(error))
        return 1
    except Stopped as stop:
        log.error("Stopped.")
        return 128 + stop.number
    return 0


def main() -> None:
    """The entry point."""
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None and name != "stdin":  # it was closed
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        elif stream and stream.encoding.lower() != "utf-8":  # Python 3.6 takes the C locale for ASCII
            setattr(sys, name, io.TextIOWrapper(stream.buffer, "utf-8", stream.errors, line_buffering=True))
    logging.raiseExceptions = False  # a message that nobody can read any more is no reason to complain
    gc.set_threshold(100_000)  # importing TensorFlow and building a graph make many objects, and little garbage
    status = run(sys.argv)
    if hasattr(gc, "freeze"):  # Python 3.6 has to go through all of them as it exits
        gc.freeze()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and report that
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


if __name__ == "__main__":
    main()
