"""What Ctrl-C, SIGTERM and a closed terminal do, at each stage of a command."""

import os
import signal
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Callable, ContextManager, Iterator, List

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """A signal to stop, raised so that unfinished files are cleared away."""

    def __init__(self, number: int, *_: Any) -> None:
        self.number = number


@contextmanager
def _handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """A closed terminal stays ignored under `nohup`."""
    numbers = [n for n in STOP_SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _raise(number: int, _: Any) -> None:
    raise Stopped(number)


def _exit(number: int, _: Any, stderr: int = 2) -> None:
    with suppress(OSError):
        os.write(stderr, b"Stopped.\n")
    os._exit(128 + number)


def stopping_by_exception() -> ContextManager[None]:
    """In this block a signal raises `Stopped`."""
    return _handled_by(_raise)


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """In this block a signal ends the process. It says so even while TensorFlow's import has stderr diverted."""
    with open(os.dup(2), "wb") as stderr, _handled_by(partial(_exit, stderr=stderr.fileno())):
        yield


@contextmanager
def stopping_afterwards() -> Iterator[List[int]]:
    """Lists the signals as they come, and raises `Stopped` when the block has ended. A further Ctrl-C does not wait."""
    received: List[int] = []

    def note(number: int, _: Any) -> None:
        received.append(number)
        # The default action is prompter than any handler, but a container's first process has none.
        signal.signal(signal.SIGINT, _exit if os.getpid() == 1 else signal.SIG_DFL)

    with _handled_by(note):
        yield received
    if received:
        raise Stopped(received[0])
