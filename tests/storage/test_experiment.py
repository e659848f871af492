import shutil

import pytest

import refnet
from golden_tiny import TINY
from helpers import FORMAT_1, FORMAT_2, decoded, fails, named, read_json, read_lines, succeeds
from refnet.settings import Settings
from refnet.storage import checkpoints
from refnet.storage.experiment import Experiment, Origin, sole_trainer
from refnet.storage.own_data import OwnData
from refnet.storage.retention import KEEP_UNSCORED, prune
from refnet.util import write_json


def with_checkpoints(root, steps):
    experiment = Experiment(root, Settings(batch_size=1), 10, Origin({}), OwnData(root / "data", {}))
    experiment.train_dir.mkdir()
    for step in steps:
        for path in checkpoints.files(experiment.checkpoint(step)):
            path.touch()
    return experiment


def test_pruning_keeps_the_best_the_newest_and_the_unscored(tmp_path):
    experiment = with_checkpoints(tmp_path, range(5, 70, 5))
    experiment.history.write(
        [{"epoch": s, "data": "", "step": s, "bleu": b, "rouge_l": 0} for s, b in ((10, 1), (20, 9), (30, 3), (50, 2))]
    )
    (experiment.train_dir / ".unfinished-model").mkdir()
    (experiment.train_dir / "model.ckpt-1.data-00000-of-00001").touch()
    prune(experiment)
    assert experiment.steps() == [20, 40, 55, 60, 65]
    assert len(list(experiment.train_dir.iterdir())) == 10


def test_unscored_checkpoints_are_bounded_too(tmp_path):
    experiment = with_checkpoints(tmp_path, range(10, 1000, 10))
    prune(experiment)
    assert len(experiment.steps()) == KEEP_UNSCORED


def test_a_second_trainer_is_refused_but_readers_are_not(experiment):
    with sole_trainer(experiment):
        assert "another process is training" in fails("train", **named(experiment))
        assert "(best)" in succeeds("eval", **named(experiment)).out
        assert "BLEU" in succeeds("decode", **named(experiment)).out


def test_eval_scores_what_is_missing_on_the_same_data_only(experiment):
    history = read_json(experiment / "validation.json")
    assert "would not compare" in fails("eval", data_path=TINY / "examples.bin", **named(experiment))
    Experiment.open(experiment).history.write(history["epochs"][:1])
    assert succeeds("val", **named(experiment)).err.count("validation:") == 1
    assert read_json(experiment / "validation.json") == history


def test_a_newer_format_is_refused(experiment):
    write_json(experiment / "experiment.json", {"format": 4})
    assert "newer version" in fails("decode", **named(experiment))


def test_format_1_opens_whole(tmp_path):
    """`format_1` was written by release 1.0.0 and must never be written again."""
    root = tmp_path / "old"
    shutil.copytree(FORMAT_1 / "experiment", root)
    assert refnet.load(root).checkpoint.name == read_json(root / "validation.json")["best"]
    succeeds("decode", output_dir=tmp_path / "out", **named(root))
    lines, released = read_lines(tmp_path / "out/output.jsonl"), read_lines(FORMAT_1 / "output.jsonl")
    assert len(lines) == len(released) == 3
    for new, old in zip(lines, released):
        assert (new["text"], new["quotes"], new["score"]) == (
            old["text"],
            old["quotes"],
            pytest.approx(old["score"], abs=1e-3),
        )
    assert "Resuming" in succeeds("train", data_path=FORMAT_1 / "prepared", epoch_num=2, **named(root)).err
    assert len(read_json(root / "validation.json")["epochs"]) == 2
    released = read_json(FORMAT_1 / "experiment/experiment.json")
    assert read_json(root / "experiment.json") == {**released, "settings": {**released["settings"], "epoch_num": 2}}


@pytest.mark.parametrize("name", ["plain", "read"])
def test_format_2_opens_whole(tmp_path, monkeypatch, name):
    """`format_2` was written by release 2.0.0 and must never be written again."""
    monkeypatch.setattr("refnet.pretrained.bert.fast_bfloat16", lambda: False)  # which would move the losses
    root = shutil.copytree(FORMAT_2 / name, tmp_path / name)
    assert (
        refnet.load(root).settings.min_confidence == read_json(root / "validation.json")["epochs"][0]["min_confidence"]
    )
    lines, _ = decoded(root, tmp_path / "out", min_confidence=0)
    released = read_lines(FORMAT_2 / f"{name}.output.jsonl")
    assert len(lines) == len(released) == 4
    for new, old in zip(lines, released):
        assert all(new.get(key) == old.get(key) for key in ("text", "quotes", "window", "references"))
        assert new["confidence"] == pytest.approx(old["confidence"], abs=1e-3)
    assert "Resuming" in succeeds("train", data_path=FORMAT_2 / "prepared", epoch_num=2, **named(root)).err
    ours, theirs = (
        read_json(path)["epochs"][1] for path in (root / "validation.json", FORMAT_2 / f"{name}.resumed.json")
    )
    assert ours["total_loss"] == pytest.approx(theirs["total_loss"], abs=1e-4)


def test_a_folder_of_experiments_or_a_bare_name_leads_to_the_right_path(experiment):
    assert f"there is one in {experiment}" in fails("decode", **named(experiment.parent))
    flags = {"data_path": experiment / "data", "log_root": experiment.parent, "exp_name": "new"}
    assert f"give {experiment}" in fails("train", init_from=experiment.name, **flags)


def test_a_missing_index_is_named_and_the_best_weights_wait_for_it(experiment):
    opened = Experiment.open(experiment)
    (index, weights), (other, _) = (checkpoints.files(opened.checkpoint(s)) for s in opened.history.best_steps())
    index.unlink()
    prune(opened)
    assert weights.exists() and f"{index} is missing" in succeeds("decode", **named(experiment)).err
    other.unlink()
    assert all(".index is missing" in fails(mode, **named(experiment)) for mode in ("decode", "train"))
