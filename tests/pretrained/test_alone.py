import io
import shutil

import pytest

import refnet
from helpers import ROOT, fails, read_json, read_lines, succeeds
from refnet.corpus.tokens import own_tokens
from refnet.pretrained.head import Span
from refnet.pretrained.reader import Reader

ROBERTA = ROOT / "tests" / "tiny_roberta"
TEXT = "The Town’s tower (1165) is by the café.\n\nIt costs $5."


@pytest.fixture(scope="module")
def model():
    return refnet.load(reader=ROBERTA, min_confidence=0, max_bac_enc_steps=40)


@pytest.mark.parametrize("text", [TEXT, "A long way in. " * 50 + TEXT])
def test_it_quotes_the_document_as_written_and_reads_only_the_last_turn(model, text):
    response = model.respond(text, ["What is the tower by?"])
    (quote,) = response.quotes
    assert response.text == quote.text == text[quote.start : quote.end] != ""
    assert "".join(own_tokens(quote.text)) in response.response.replace(" ", "")
    assert (response.window is None) == (text == TEXT)
    first, last = response.window or (0, len(text))
    assert first <= quote.start < quote.end <= last
    assert text != TEXT or response == model.respond(text, ["Hello", "Hi", "What is the tower by?"])


@pytest.mark.parametrize("gap, text", [(0.1, "1165"), (-0.1, "")])
def test_it_declines_when_no_answer_scores_higher(monkeypatch, gap, text):
    monkeypatch.setattr(Reader, "best_spans", lambda _, examples: [Span(5, 5, 18, 22, gap)] * len(examples))
    response = refnet.load(reader=str(ROBERTA)).respond(TEXT, "When?")
    assert (response.text, response.response, response.answerable) == (text, text, bool(text))


def test_a_closed_reader_says_so():
    model = refnet.load(reader=ROBERTA)
    model.close()
    with pytest.raises(refnet.UserError, match="has been closed"):
        model.respond(TEXT, "When?")


def test_decode_gives_a_trained_models_files_and_chat_the_same_answer(raw, tmp_path, monkeypatch):
    succeeds("decode", reader=ROBERTA, data_path=raw, output_dir=tmp_path / "alone", min_confidence=0, batch_size=4)
    alone = read_lines(tmp_path / "alone/output.jsonl")
    assert [line["question"] for line in alone] == [turn["context"][-1] for turn in read_lines(raw / "test.jsonl")]
    assert all(line["text"] == line["quotes"][0]["text"] and "rouge_l" in line for line in alone)
    scores = read_json(tmp_path / "alone/scores.json")
    assert "rouge_l" in scores and "total_loss" not in scores and scores["reader"] == str(ROBERTA)
    assert "not RefNet" in (tmp_path / "alone/report.html").read_text(encoding="utf-8")

    turn = read_lines(raw / "test.jsonl")[0]
    (tmp_path / "text").write_text(turn["background"])
    monkeypatch.setattr("sys.stdin", io.StringIO(turn["context"][-1] + "\n"))
    chat = succeeds("chat", reader=ROBERTA, background_path=tmp_path / "text", min_confidence=0)
    assert chat.out == f"[{alone[0]['text']}]\n" and "not RefNet" in chat.err


def test_another_readers_results_are_not_replaced(raw, tmp_path):
    flags = {"data_path": raw, "output_dir": tmp_path / "out"}
    succeeds("decode", reader=ROBERTA, **flags)
    assert "another model's results" in fails("decode", reader=ROOT / "tests/tiny_distilbert", **flags)
    succeeds("decode", reader=shutil.copytree(ROBERTA, tmp_path / "moved"), **flags)


@pytest.mark.parametrize(
    "flags, message",
    [
        ({"reader": ROOT / "tests/tiny_bert"}, "tiny_bert has no answer head"),
        ({"reader": ROBERTA, "exp_name": "mine"}, "beside an experiment or a checkpoint"),
        ({"reader": ROBERTA, "checkpoint": "model.ckpt-1"}, "beside an experiment or a checkpoint"),
        ({"reader": ROBERTA, "beam_size": 4}, "does not use --beam_size"),
        ({}, "give --reader=deepset/roberta-base-squad2"),
        ({"pretrained_encoder": ROBERTA}, "there is no experiment"),
    ],
)
@pytest.mark.parametrize("mode", ["chat", "serve"])
def test_what_is_refused(tmp_path, mode, flags, message):
    own = {"background_path": ROBERTA / "README.md"} if mode == "chat" else {"port": 0}
    assert message in fails(mode, log_root=tmp_path, **own, **flags)


def test_load_refuses_a_reader_beside_an_experiment():
    with pytest.raises(refnet.UserError, match="beside an experiment"):
        refnet.load("log/mine", reader=ROBERTA)
