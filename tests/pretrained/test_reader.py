import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refnet
from golden_tiny import close
from helpers import ROOT, created, decoded, fails, named, read_json, recorded, succeeds, write_lines
from refnet.corpus.marks import conversation_marks, layout_marks
from refnet.data import Dataset, Example
from refnet.pretrained.files import find
from refnet.pretrained.pieces import windows
from refnet.pretrained.reader import Bert, Reader
from refnet.settings import Settings
from refnet.storage import checkpoints
from refnet.util import UserError

BERT = ROOT / "tests" / "tiny_bert"


@pytest.mark.parametrize("layers", [1, 2])
def test_the_states_are_those_of_transformers(layers):
    wanted = read_json(BERT / "expected.json")
    close(Bert(find(str(BERT)), 2 - layers)(wanted["first"], wanted["second"]), wanted["states"][layers - 1], 1e-4)


@given(st.integers(1, 300), st.integers(1, 60))
def test_windows_keep_every_piece_once_and_away_from_their_edges(length, room):
    pieces, found = range(length), windows(length, room)
    assert [piece for _, kept in found for piece in pieces[kept]] == list(pieces)
    for read, kept in found:
        assert len(pieces[read]) <= room and set(pieces[kept]) <= set(pieces[read])
        assert kept.start == 0 or kept.start - read.start >= room // 6


def test_a_long_background_is_read_whole_and_each_word_sees_the_question():
    reader = Reader(find(str(BERT)), Settings(max_bac_enc_steps=1200), remember=True)
    example = Example("x", ["town", "\u200b", "zebra"] * 300, ["what", "?"])
    words = reader(example).words
    assert words.shape == (900, 12) and reader(example).words is words
    changed = (reader(example._replace(background=[*example.background[:-1], "zebru"])).words != words).any(1)
    assert changed[-1] and not changed[:800].any()
    assert (reader(example._replace(context=["it", "?"])).words != words).any(1).all()


def test_marks_show_what_is_asked_and_what_has_been_quoted():
    found = conversation_marks(list("abcdefgh"), ["h"], [*"abc", *["x"] * 50, *"def", "x", *"gh"])
    assert found.T[:3].tolist() == [[0] * 7 + [1], [1] * 6 + [0] * 2, [0] * 3 + [1] * 3 + [0] * 2]


def test_marks_show_lines_paragraphs_and_capitals():
    found = layout_marks(["fees", "pay", "now", ".", "or", "later"], "Fees\r\nPay now.\n \nor LATER")
    assert [np.flatnonzero(mark).tolist() for mark in found.T[1:]] == [[1, 4], [4], [0, 3], [0, 1, 5]]
    assert not layout_marks(["fees", "pay"], "")[:, 1:].any() and not layout_marks([""], " ").any()
    assert layout_marks(["fees"], "Fees").tolist() == [[0, 0, 0, 0, 1]]


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("config.json", {"model_type": "roberta"}, "model_type 'roberta'"),
        ("config.json", {"hidden_size": 6}, "does not fit its config.json"),
        ("config.json", {"hidden_size": None}, "`hidden_size` is missing"),
        ("model.safetensors", 2000, "cut off or damaged"),
        ("model.safetensors", 9000, "cut off or damaged"),
        ("model.safetensors", None, "never read from a pickle"),
        ("vocab.txt", None, "no tokenizer.json or vocab.txt"),
    ],
)
def test_another_architecture_or_a_broken_file_is_named(tmp_path, name, change, message):
    path = shutil.copytree(BERT, tmp_path / "bert") / name
    if isinstance(change, dict):
        path.write_text(json.dumps({**read_json(path), **change}))
    else:
        path.write_bytes(path.read_bytes()[:change]) if change else path.unlink()
    with pytest.raises(UserError, match=message):
        find(str(path.parent))


@pytest.mark.parametrize("status, message", [(None, "Check the network"), (401, "gives no model of that name")])
def test_no_network_or_an_unknown_name(raw, tmp_path, monkeypatch, status, message):
    def download(*_):
        error = OSError("no route")
        error.response = status and SimpleNamespace(status_code=status)
        raise error

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=download))
    assert message in fails("train", data_path=raw, pretrained_encoder="some/name", log_root=tmp_path)


@pytest.mark.slow
def test_an_experiment_resumes_moves_and_is_fine_tuned_without_its_encoders_folder(raw, tmp_path, monkeypatch):
    folder = shutil.copytree(BERT, tmp_path / "bert")
    flags = {"data_path": raw, "pretrained_encoder": folder, "hidden_dim": 8, "batch_size": 4, "lr_half_life": 3}
    succeeds("train", epoch_num=2, **flags, **named(tmp_path / "unbroken"))
    assert "but for the pretrained encoder" in succeeds("train", max_steps=3, **flags, **named(tmp_path / "first")).err
    shutil.rmtree(folder)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    root = shutil.move(str(tmp_path / "first"), tmp_path / "moved")
    succeeds("train", epoch_num=2, **flags, **named(root))
    np.testing.assert_equal(
        *(checkpoints.read(tmp_path / name / "train/model.ckpt-10", True) for name in ("moved", "unbroken"))
    )

    lines, _ = decoded(root, tmp_path / "out", beam_size=2)
    assert len(lines) == 6 and all(0 <= line["confidence"] <= 1 for line in lines)
    succeeds("train", data_path=raw, init_from=root, max_steps=1, **named(tmp_path / "tuned"))
    assert recorded(tmp_path / "tuned")["dropout"] == recorded(root)["dropout"] > 0
    for path in root.glob("train/model.ckpt-10.*"):
        shutil.copy(path, tmp_path)
    with pytest.raises(UserError, match="needs the pretrained encoder"):
        refnet.load(checkpoint=tmp_path / "model.ckpt-10", vocab_path=root / "data/vocab")


def test_holl_e_keeps_its_lines_and_its_last_turn_for_an_encoder_and_still_takes_the_papers_cut(tmp_path):
    turn = {"mixed": "Fees\nPay the fee now", "context": "Hi. Yes. How much?", "query": "Yes. How much?"}
    raw = write_lines(tmp_path / "raw/train_data.json", [{**turn, "response": "the fee", "span": "the fee"}]).parent
    created(tmp_path / "first", data_path=raw, pretrained_encoder=str(BERT))
    created(tmp_path / "again", data_path=tmp_path / "first/data", pretrained_encoder=str(BERT), max_bac_enc_steps=2)
    (example,) = Dataset([tmp_path / "again/data/train.bin"])
    assert example.source == turn["mixed"] and example.turns == ["Hi.", turn["query"]] and not example.shortened
    assert recorded(tmp_path / "again")["last_turn_alone"]
    succeeds("prepare", data_path=raw, output_dir=tmp_path / "bare")
    assert "only tokens" in created(tmp_path / "third", data_path=tmp_path / "bare", pretrained_encoder=str(BERT))
