"""Needs Horovod and a network namespace: run it with `make test-horovod`."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import SMALL, named, start, succeeds, wait_for
from refnet.backend import tf
from refnet.storage import checkpoints

pytestmark = pytest.mark.horovod
TWO_WORKERS = [str(Path(sys.executable).with_name("horovodrun")), "--gloo", "-np", "2"]


def losses(root):
    (events,) = root.glob("train/events.*")
    summaries = (event.summary for event in tf.train.summary_iterator(str(events)))
    return [value.simple_value for summary in summaries for value in summary.value if value.tag == "train/total_loss"]


def finish(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0, output
    return output


@pytest.mark.parametrize("batch_size", [5, 17])  # 17 leaves a last batch of one example for two workers
def test_two_workers_follow_the_one_process_run(prepared, tmp_path, batch_size):
    flags = {
        "data_path": prepared,
        "max_steps": 20,
        "lr": 0.01,
        **SMALL,
        "matching_layer": True,
        "batch_size": batch_size,
    }
    succeeds("train", **flags, **named(tmp_path / "one"))
    finish(start("train", TWO_WORKERS, **flags, **named(tmp_path / "two")))
    one, two = losses(tmp_path / "one"), losses(tmp_path / "two")
    print("largest difference in loss:", np.abs(np.subtract(one, two)).max())
    assert len(one) == 20
    np.testing.assert_allclose(two, one, rtol=0, atol=1e-3)


def workers(root):
    """The processes that train this experiment, by rank."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            command, environment = ((folder / name).read_bytes().split(b"\0") for name in ("cmdline", "environ"))
        except OSError:
            continue
        if f"--log_root={root.parent}".encode() in command and command[1].endswith(b"run_summarization.py"):
            found.update({rank: int(folder.name) for rank in (0, 1) if b"HOROVOD_RANK=%d" % rank in environment})
    return found


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_worker_ends_the_others_and_the_same_command_resumes(prepared, tmp_path, rank):
    root = tmp_path / "run"
    flags = {"data_path": prepared, "max_steps": 100, **SMALL, **named(root)}
    launcher = start("train", TWO_WORKERS, **flags)
    wait_for(lambda: checkpoints.steps(root / "train"), launcher)
    os.kill(workers(root)[rank], signal.SIGKILL)
    launcher.communicate(timeout=120)
    assert launcher.returncode != 0 and not workers(root)
    assert "Resuming" in finish(start("train", TWO_WORKERS, **flags))
    assert checkpoints.steps(root / "train")[-1] == 100


@pytest.mark.parametrize("signalled", ["launcher", "workers"])
def test_sigterm_lets_the_first_worker_save(prepared, tmp_path, signalled):
    root = tmp_path / "run"
    launcher = start("train", TWO_WORKERS, data_path=prepared, max_steps=100_000, **SMALL, **named(root))
    wait_for(lambda: checkpoints.steps(root / "train"), launcher)
    for process in [launcher.pid] if signalled == "launcher" else workers(root).values():
        os.kill(process, signal.SIGTERM)
    output = launcher.communicate(timeout=120)[0]
    assert "Stopped." in output and not workers(root)
    assert checkpoints.steps(root / "train")[-1] == len(losses(root))
