"""Training in processes of its own, which are stopped, killed, or refused disk space."""

import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import refnet
from helpers import CASES, SMALL, named, read_json, start, succeeds, wait_for
from refnet.storage import checkpoints
from refnet.storage.experiment import Experiment

pytestmark = pytest.mark.slow


def newest(root):
    return max(checkpoints.steps(root / "train"), default=0)


def weights(root):
    return checkpoints.read(root / f"train/model.ckpt-{newest(root)}", for_training=True)


def test_kills_at_any_stage_end_with_the_weights_of_an_unbroken_run(prepared, tmp_path):
    flags = {"data_path": prepared, "max_steps": 45, **SMALL, "batch_size": 2}
    succeeds("train", **flags, **named(tmp_path / "unbroken"))
    root, rng = tmp_path / "killed", random.Random(0)
    for kill in range(4):
        step = newest(root)
        process = start("train", checkpoint_secs=0, **flags, **named(root))
        if kill % 4 == 0:  # while it starts up, makes the experiment or validates
            time.sleep(rng.uniform(0.5, 4))
        else:
            wait_for(lambda: newest(root) > step, process)  # noqa: B023
            time.sleep(rng.uniform(0, 0.1))
            if kill % 2:  # in the middle of a save
                wait_for(lambda: any(root.glob("train/.unfinished-*")), process)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert 0 < newest(root) < 45
    assert "damaged" not in succeeds("train", **flags, **named(root)).err
    np.testing.assert_equal(weights(root), weights(tmp_path / "unbroken"))
    assert read_json(root / "validation.json") == read_json(tmp_path / "unbroken" / "validation.json")
    assert not list(root.glob("train/.unfinished-*"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_saves_and_stops(raw, tmp_path, number):
    (tmp_path / "train.jsonl").write_bytes((raw / "train.jsonl").read_bytes() * 200)
    as_in_a_terminal = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}  # the tests may run under nohup
    process = start("train", popen=as_in_a_terminal, data_path=tmp_path, **SMALL, **named(tmp_path / "run"))
    assert any(line.startswith("Epoch 1: 1/") for line in process.stdout)
    process.send_signal(number)
    assert process.stdout.read().endswith("Stopped.\n")
    assert process.wait() == 128 + number
    assert 0 < newest(tmp_path / "run") < 900


def test_a_disk_that_takes_no_more_costs_no_checkpoint(experiment):
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))}
    process = start("train", popen=limit, epoch_num=3, **named(experiment))
    output = process.communicate()[0]
    assert process.returncode == 1 and "could not save" in output and "Traceback" not in output
    assert "from step 10" in succeeds("train", **named(experiment)).err
    assert newest(experiment) == 15


@pytest.mark.parametrize("part, damage", [(0, lambda data: data[:50]), (1, lambda data: data[::-1])])
def test_a_damaged_newest_checkpoint_costs_only_the_work_since_the_last(experiment, part, damage):
    wanted = weights(experiment)
    path = checkpoints.files(experiment / "train/model.ckpt-10")[part]
    path.write_bytes(damage(path.read_bytes()))
    assert refnet.load(experiment).checkpoint.name == "model.ckpt-5"
    report = succeeds("train", **named(experiment)).err
    assert "model.ckpt-10 is damaged" in report and "from step 5" in report
    np.testing.assert_equal(weights(experiment), wanted)


def test_eval_keeps_up_with_a_trainer_and_ends_with_it(prepared, tmp_path):
    root = tmp_path / "run"
    trainer = start("train", data_path=prepared, epoch_num=6, validate=False, **SMALL, **named(root))
    wait_for(lambda: Experiment.exists(root), trainer)
    succeeds("eval", single_pass=False, **named(root))
    assert trainer.wait(60) == 0
    assert [epoch["epoch"] for epoch in Experiment.open(root).history.entries()] == [1, 2, 3, 4, 5, 6]


def test_ctrl_c_while_tensorflow_loads(prepared, tmp_path):
    process = start("train", data_path=prepared, log_root=tmp_path)
    wait_for(lambda: "tensorflow" in Path(f"/proc/{process.pid}/maps").read_text(), process)
    process.send_signal(signal.SIGINT)
    assert (process.stdout.read(), process.wait()) == ("Stopped.\n", 130)


def test_output_that_nobody_reads():
    process = start("score", popen={"stderr": subprocess.PIPE}, data_path=CASES / "score_no_gold_span.jsonl")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)
