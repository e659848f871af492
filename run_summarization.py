"""The command: turns flags into a call of one mode, and a user's mistake into a message."""

import io
import logging
import signal
import sys
from typing import Any, List

from refnet.backend import tf
from refnet.commands import chat, decode, demo, prepare, score, train, validation
from refnet.commands.flags import help_page, parse
from refnet.runtime.allocator import keep_freed_memory
from refnet.util import UserError, log, printable

MODES = {
    "prepare": prepare,
    "train": train,
    "eval": validation,
    "decode": decode,
    "score": score,
    "chat": chat,
    "demo": demo,
}


class _Terminated(BaseException):
    """SIGTERM, raised like Ctrl-C so that unfinished files are cleared away."""


def _terminate(*_: Any) -> None:
    raise _Terminated


class _PlainLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def run(argv: List[str]) -> int:
    """Runs one command line and returns its exit status."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainLines())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    modes = {mode: str(module.__doc__) for mode, module in MODES.items()}
    if len(argv) < 2 or {"-h", "-help", "--help", "--helpfull", "--helpshort"} & set(argv):
        print(help_page(modes))
        return 0
    try:
        flags = parse(argv, modes)
        MODES[flags.mode].run(flags)
    except UserError as error:
        log.error("Error: %s", error)
        return 1
    except OSError as error:
        log.error("Error: %s", ": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        return 1
    except (MemoryError, tf.errors.ResourceExhaustedError):
        log.error("Error: out of memory. Lower --batch_size or --max_bac_enc_steps")
        return 1
    except (KeyboardInterrupt, _Terminated) as stop:
        log.error("Stopped.")
        return 128 + (signal.SIGINT if isinstance(stop, KeyboardInterrupt) else signal.SIGTERM)
    return 0


def main() -> None:
    """The entry point."""
    keep_freed_memory()
    # Python 3.6 takes the C locale for ASCII.
    for name, stream in (("stdin", sys.stdin), ("stdout", sys.stdout), ("stderr", sys.stderr)):
        if stream and stream.encoding.lower() != "utf-8":
            setattr(sys, name, io.TextIOWrapper(stream.buffer, "utf-8", stream.errors, line_buffering=True))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, _terminate)
    sys.exit(run(sys.argv))


if __name__ == "__main__":
    main()
