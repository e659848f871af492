import errno
import fcntl
import os
import re
import shutil

import numpy as np
import pytest

import refnet
from golden_tiny import EXAMPLES, TINY
from helpers import SMALL, decoded, fails, named, read_json, read_lines, succeeds, write_lines
from refnet.backend import tf
from refnet.corpus.invented import corpus
from refnet.data import write_examples
from refnet.storage import checkpoints, saved_model
from refnet.storage.experiment import Experiment


def test_it_validates_each_epoch_and_writes_summaries(experiment):
    history = read_json(experiment / "validation.json")
    assert [(epoch["epoch"], epoch["step"]) for epoch in history["epochs"]] == [(1, 5), (2, 10)]
    assert refnet.load(experiment).checkpoint == experiment / "train" / history["best"]
    (events,) = (experiment / "train").glob("events.*")
    values = [(v.tag, event.step) for event in tf.train.summary_iterator(str(events)) for v in event.summary.value]
    assert [step for tag, step in values if tag == "train/total_loss"] == list(range(1, 11))
    assert ("validation/bleu", 10) in values


def test_a_finished_experiment_is_left_alone(experiment, prepared):
    before = sorted(experiment.rglob("*"))
    assert (
        "is finished"
        in succeeds("train", data_path=prepared, epoch_num=2, vocab_size=25000, **SMALL, **named(experiment)).err
    )
    assert sorted(experiment.rglob("*")) == before


def test_more_steps_and_a_new_learning_rate_take_effect(experiment):
    succeeds("train", max_steps=12, lr=1e-20, **named(experiment))
    before, after = (checkpoints.read(experiment / f"train/model.ckpt-{step}") for step in (10, 12))
    assert all(np.allclose(before[name], after[name], rtol=0, atol=1e-12) for name in before)
    assert Experiment.open(experiment).settings.lr == 1e-20


def test_resuming_with_anything_else_is_refused(experiment, prepared, tmp_path):
    assert "--hidden_dim=9 differs from its 8" in fails("train", hidden_dim=9, **named(experiment))
    assert "--batch_size=2 differs" in fails("train", batch_size=2, **named(experiment))
    assert "is not the vocabulary of" in fails("train", vocab_path=TINY / "vocab", **named(experiment))
    assert "was not started from" in fails("train", init_from=tmp_path, **named(experiment))
    shutil.copytree(prepared, tmp_path / "changed")
    write_examples(tmp_path / "changed" / "val.bin", EXAMPLES)
    assert "the val data in" in fails("train", data_path=tmp_path / "changed", **named(experiment))


def test_a_folder_that_is_not_an_experiment_is_not_cleared(prepared, tmp_path):
    notes = write_lines(tmp_path / "mine" / "data" / "notes", [{}])
    assert "choose another --exp_name" in fails("train", data_path=prepared, **named(tmp_path / "mine"))
    assert notes.exists()


def test_three_examples_five_steps_and_data_that_changes_afterwards(tmp_path):
    data, root = tmp_path / "data", tmp_path / "run"
    data.mkdir()
    shutil.copy(TINY / "vocab", data)
    write_examples(data / "train.bin", [*EXAMPLES[:3], EXAMPLES[3]._replace(response=[], r_start=-1, r_end=-1)])
    write_examples(data / "test.bin", EXAMPLES[:3])
    report = succeeds("train", data_path=data, max_steps=5, **{**SMALL, "batch_size": 16}, **named(root)).err
    assert "1 left out, empty response: span-cut" in report
    assert Experiment.open(root).steps()[-1] == 5
    shutil.rmtree(data)
    succeeds("decode", output_dir=tmp_path / "out", **named(root))
    assert [line["example_id"] for line in read_lines(tmp_path / "out/output.jsonl")] == [
        e.example_id for e in EXAMPLES[:3]
    ]


@pytest.mark.parametrize("published", [False, True])
def test_fine_tuning_starts_from_the_other_weights_and_vocabulary(experiment, raw, tmp_path, published):
    source = (
        {"init_from": TINY / "mlp-plain/model.ckpt-0", "vocab_path": TINY / "vocab"}
        if published
        else {"init_from": experiment}
    )
    parent = saved_model.find(None, *source.values()) if published else saved_model.find(experiment)
    flags = {
        "data_path": raw / "train.jsonl",
        "max_steps": 1,
        "lr": 1e-20,
        "validate": False,
        **source,
        **named(tmp_path / "tuned"),
    }
    succeeds("train", **flags)
    tuned = saved_model.find(tmp_path / "tuned")
    assert tuned.vocab.words == parent.vocab.words
    assert all(np.allclose(value, tuned.weights[name], rtol=0, atol=1e-12) for name, value in parent.weights.items())
    assert "is finished" in succeeds("train", **flags).err


def test_a_loss_that_is_not_finite_stops_the_run_and_is_named(experiment):
    weights = dict(checkpoints.read(experiment / "train/model.ckpt-10", for_training=True))
    for name in ("hybrid_decoder/attention_decoder/AttnOutputProjection/Linear/Bias", "generation_decoding/w"):
        weights[f"seq2seq/{name}"] = np.full_like(weights[f"seq2seq/{name}"], 1e30)
    checkpoints.write(experiment / "train/model.ckpt-10", weights)
    assert "not finite at step 11, on the examples generated-train-" in fails("train", epoch_num=3, **named(experiment))
    assert Experiment.open(experiment).steps() == [5, 10]


@pytest.mark.slow
def test_eight_examples_are_learnt_and_rare_names_copied_with_twenty_words(tmp_path):
    names = "Quillon Zara Obrecht Ilse Marlowe Tamsin Hektor Yusuf".split()
    places = "ship mill tower bridge farm inn forge school".split()
    records = [
        {
            "background": f"Every {place} has a keeper. Ask {name} about that.",
            "context": f"Who is at the {place}?",
            "response": f"It is {name}, I think.",
        }
        for name, place in zip(names, places)
    ]
    write_lines(tmp_path / "train.jsonl", records)
    sizes = {**SMALL, "hidden_dim": 16, "emb_dim": 16, "vocab_size": 20, "batch_size": 8, "lr": 0.02}
    succeeds("train", data_path=tmp_path, max_steps=120, **sizes, **named(tmp_path / "run"))
    model = refnet.load(tmp_path / "run")
    assert not {name.lower() for name in names} & set(model.vocab.words)
    assert [response.text for response in model.respond_all(records)] == [record["response"] for record in records]


@pytest.mark.slow
def test_the_demo_learns_to_quote_the_answer(tmp_path):
    _, out, said = succeeds("demo", log_root=tmp_path)
    (scores,) = map(read_json, tmp_path.glob("demo/decode/*/scores.json"))
    assert scores["exact_match"] > 85 and scores["span_num"] > 0.95 * scores["examples"]
    assert "--mode=chat" in out and "--mode=serve" in out and "]." in out
    assert [line for line in said.splitlines() if re.search("Raise|raise|unknown|the same", line)] == []


def test_patience_ends_training_and_survives_a_resume(experiment):
    assert (
        "2 epochs brought no better score"
        in succeeds("train", epoch_num=9, lr=1e-20, patience=2, **named(experiment)).err
    )
    merits = [(entry["bleu"], entry["rouge_l"]) for entry in Experiment.open(experiment).history.entries()]
    assert len(merits) - 1 - merits.index(max(merits)) == 2
    assert "Epoch" not in succeeds("train", **named(experiment)).err
    assert succeeds("train", patience=3, **named(experiment)).err.count("validation:") == 1


def test_a_file_system_without_locks_or_fsync(experiment, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr(os, "fsync", unsupported)
    assert succeeds("train", epoch_num=3, **named(experiment)).err.count("a second trainer cannot be noticed") == 1
    assert Experiment.open(experiment).steps()[-1] == 15


@pytest.mark.slow
def test_it_learns_to_decline_and_the_threshold_belongs_to_the_checkpoint(experiment, tmp_path):
    for split, turns in corpus({"train": 30, "val": 4, "test": 4}).items():
        unanswerable = [
            {"background": "It is an invented town.", "context": turn["context"], "answerable": False} for turn in turns
        ]
        write_lines(tmp_path / "data" / f"{split}.jsonl", turns + unanswerable[::3])
    root = tmp_path / "run"
    succeeds(
        "train", data_path=tmp_path / "data", init_from=experiment, epoch_num=10, lr=0.03, batch_size=8, **named(root)
    )
    history = read_json(root / "validation.json")
    best = max(reversed(history["epochs"]), key=lambda entry: (entry["answer_f1"], entry["rouge_l"]))
    assert history["best"] == f"model.ckpt-{best['step']}"
    assert refnet.load(root).settings.min_confidence == best["min_confidence"] > 0

    lines, scores = decoded(root, tmp_path / "out")
    assert all(line["answerable"] == (line["confidence"] >= best["min_confidence"]) for line in lines)
    assert min(line["confidence"] for line in lines[:12]) > max(line["confidence"] for line in lines[12:])
    assert (lines[-1]["text"], lines[-1]["reference_answerable"], scores["rightly_declined"]) == ("", False, 4)
    succeeds("score", data_path=tmp_path / "out", output_dir=tmp_path / "again")
    assert read_json(tmp_path / "again/scores.json").items() <= scores.items()
    assert "16 of 16 turns are declined" in succeeds("decode", min_confidence=1, **named(root)).err
    assert refnet.load(root, min_confidence=0).respond("It is an invented town.", "Where is it?").answerable
