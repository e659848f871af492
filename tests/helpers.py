"""What several test files share."""

import io
import json
import logging
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from refnet import run_summarization
from refnet.settings import Flags
from refnet.storage.experiment import sole_trainer
from refnet.storage.new_experiment import open_for_training
from refnet.util import log

ROOT = Path(__file__).parent.parent
CASES, FORMAT_1, FORMAT_2 = (ROOT / "tests" / name for name in ("cases", "format_1", "format_2"))
COMMAND = [sys.executable, str(ROOT / "run_summarization.py")]
SMALL = {"hidden_dim": 8, "emb_dim": 8, "matching_layer": False, "batch_size": 4, "max_dec_steps": 12}


class Result(NamedTuple):
    status: int
    out: str
    err: str


def argv(mode, **flags):
    return [f"--mode={mode}", *(f"--{name}={value}" for name, value in flags.items())]


def run(mode, *extra, **flags):
    """The command line, in this process."""
    out, err = io.StringIO(), io.StringIO()
    try:
        with redirect_stdout(out), redirect_stderr(err):
            status = run_summarization.run(["refnet", *argv(mode, **flags), *extra])
    finally:
        log.handlers, log.propagate = [], True
    return Result(status, out.getvalue(), err.getvalue())


def succeeds(mode, *extra, **flags):
    result = run(mode, *extra, **flags)
    assert result.status == 0, result.err
    return result


def fails(mode, *extra, **flags):
    """The message of a command that must be refused."""
    result = run(mode, *extra, **flags)
    assert result.status == 1
    return result.err.splitlines()[-1]


def start(mode, launcher=(), popen=None, **flags):
    """The command line, in a process of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8", **(popen or {})}
    return subprocess.Popen([*launcher, *COMMAND, *argv(mode, **flags)], **options)


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def named(root):
    return {"log_root": root.parent, "exp_name": root.name}


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def reference_data(name):
    """Other people's data lies beside the project, if it is there at all."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{path} is not there")
    return path


def contents(folder):
    """Every file below a folder, with its bytes."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def recorded(root):
    return read_json(root / "experiment.json")["settings"]


def decoded(root, folder, **flags):
    """The lines and the scores of a decode."""
    succeeds("decode", output_dir=folder, **named(root), **flags)
    scores = folder / "scores.json"
    return read_lines(folder / "output.jsonl"), read_json(scores) if scores.exists() else None


def created(root, **flags):
    """What `train` would say as it makes an experiment. No graph is built."""
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with sole_trainer(root):
            open_for_training(Flags("train", **named(root), **flags))
    finally:
        log.removeHandler(handler)
    return "\n".join(messages)
