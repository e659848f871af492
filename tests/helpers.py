"""What several test files share."""

import io
import json
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from refnet import run_summarization
from refnet.util import log

ROOT = Path(__file__).parent.parent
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
