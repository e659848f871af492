"""The command: turns flags into a call of one mode, and a user's mistake into a message."""

import io
import logging
import os
import shlex
import signal
import sys
from pathlib import Path
from typing import Any, Dict, List, Mapping, Optional, Sequence

import refnet
from refnet.backend import keep_freed_memory, tf
from refnet.commands.chat import chat, read_background
from refnet.commands.decode import decode
from refnet.commands.demo import demo
from refnet.commands.flags import help_page, parse
from refnet.commands.train import CHECKPOINT_SECONDS, train
from refnet.commands.validation import evaluate, summary
from refnet.corpus.conversations import DEFAULT_BACKGROUND
from refnet.scoring.scorer import MultiReferences, score_file, table
from refnet.settings import OPTIONS, Settings
from refnet.storage import saved_model
from refnet.storage.data_files import locate
from refnet.storage.experiment import Experiment
from refnet.storage.new_experiment import Request
from refnet.storage.prepared import prepare
from refnet.storage.results import OUTPUT, SCORES, results_folder
from refnet.util import UserError, log, printable, write_json

Flags = Mapping[str, Any]


def _required(flags: Flags, name: str) -> str:
    if name not in flags:
        raise UserError(f"--mode={flags['mode']} needs --{name}")
    return str(flags[name])


def _path(flags: Flags, name: str) -> Optional[Path]:
    return Path(flags[name]) if name in flags else None


def _root(flags: Flags, name: str = "refnet") -> Path:
    return Path(flags.get("log_root", "log"), flags.get("exp_name", name))


def _among(flags: Flags, names: Sequence[str]) -> Dict[str, Any]:
    return {name: flags[name] for name in names if name in flags}


def _multi_references(flags: Flags) -> Optional[MultiReferences]:
    return MultiReferences(Path(flags["multi_ref_path"])) if "multi_ref_path" in flags else None


def _load(flags: Flags) -> refnet.RefNet:
    """A checkpoint with its vocabulary needs no experiment, but is held to one that was named."""
    root: Optional[Path] = _root(flags)
    if "checkpoint" in flags and not ("exp_name" in flags and Experiment.exists(_root(flags))):
        root = None
    found = saved_model.find(root, _path(flags, "checkpoint"), _path(flags, "vocab_path"))
    return refnet.RefNet(found, _among(flags, list(OPTIONS)))


def _prepare(flags: Flags) -> None:
    data, folder = locate(_required(flags, "data_path"), raw_only=True), Path(_required(flags, "output_dir"))
    prepare(data, folder, flags.get("background", DEFAULT_BACKGROUND), flags.get("max_bac_enc_steps"))
    print(f"Prepared {folder}")


def _train(flags: Flags) -> None:
    request = Request(
        _root(flags),
        _among(flags, Settings._fields),
        flags.get("data_path"),
        _path(flags, "vocab_path"),
        flags.get("background"),
        _path(flags, "init_from"),
    )
    train(request, flags.get("validate", True), flags.get("checkpoint_secs", CHECKPOINT_SECONDS))


def _eval(flags: Flags) -> None:
    given = _among(flags, Settings._fields)
    follow = not flags.get("single_pass", True)
    experiment = evaluate(_root(flags), flags.get("data_path"), _path(flags, "vocab_path"), given, follow)
    best = experiment.preferred_steps()[0]
    for entry in experiment.history():
        print(summary(entry) + " (best)" * (entry["step"] == best))
    print(f"Best checkpoint: {experiment.checkpoint(best)}")


def _decode(flags: Flags) -> None:
    data = locate(flags["data_path"]) if "data_path" in flags else None
    model = _load(flags)
    if data is None:
        if not (model.experiment and model.experiment.split("test")):
            raise UserError("the model has no test split of its own: give --data_path")
        data = locate(str(model.experiment.data_dir))
    folder, scores = decode(model, data, flags.get("background"), _path(flags, "output_dir"), _multi_references(flags))
    if scores:
        print(table(scores))
    print(f"Results: {folder}")


def _score(flags: Flags) -> None:
    path = Path(_required(flags, "data_path"))
    path = path / OUTPUT if path.is_dir() else path
    scores = score_file(path, _multi_references(flags), flags.get("tokenize", False))
    print(table(scores))
    if "output_dir" in flags:
        with results_folder(Path(flags["output_dir"]), [path], [SCORES]) as staging:
            write_json(staging / SCORES, scores)


def _chat(flags: Flags) -> None:
    background = read_background(Path(_required(flags, "background_path")))
    chat(_load(flags), background)


def _demo(flags: Flags) -> None:
    script = sys.argv[0]
    python = os.path.relpath(sys.executable) if sys.executable.startswith(os.getcwd()) else sys.executable
    command = " ".join(map(shlex.quote, [python, script] if script.endswith(".py") else [script]))
    demo(_root(flags, "demo"), _among(flags, Settings._fields), command)


_MODES = {
    "prepare": _prepare,
    "train": _train,
    "eval": _eval,
    "decode": _decode,
    "score": _score,
    "chat": _chat,
    "demo": _demo,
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
    if len(argv) < 2 or {"-h", "-help", "--help", "--helpfull", "--helpshort"} & set(argv):
        print(help_page())
        return 0
    try:
        flags = parse(argv)
        _MODES[flags["mode"]](flags)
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
