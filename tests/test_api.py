import io
import subprocess
import sys

import pytest

import golden_tiny
import refnet
from helpers import ROOT, fails, named, read_lines, succeeds
from refnet.commands import chat

BACKGROUND, CONTEXT = "The film is SLOW but the ending is great.", "How was the ending?"


def test_two_models_live_side_by_side(tiny_model):
    other = golden_tiny.load("mlp-plain")
    records = read_lines(golden_tiny.TINY / "examples.jsonl")[:3]
    for model, variant in ((tiny_model, "mlp-matching"), (other, "mlp-plain"), (tiny_model, "mlp-matching")):
        wanted = [golden["actions"] for golden in golden_tiny.expected(variant)["greedy"][:3]]
        assert [response.actions for response in model.respond_all(records)] == wanted


def test_quotes_point_into_the_background(tiny_model):
    response = tiny_model.respond(BACKGROUND, [CONTEXT])
    assert str(response).endswith("is SLOW but the")
    assert [BACKGROUND[quote.start : quote.end] for quote in response.quotes] == ["The", "The", "is SLOW but the"]
    assert tiny_model.respond_all([]) == []


def test_mistakes_raise_user_error(tiny_model, tmp_path):
    with pytest.raises(refnet.UserError, match="conversation 1: `background`"):
        tiny_model.respond_all([{"context": "hi"}])
    with pytest.raises(refnet.UserError, match="no experiment"):
        refnet.load(tmp_path)
    with pytest.raises(refnet.UserError, match="no setting called beam"):
        golden_tiny.load(beam=4)


@pytest.mark.slow
def test_importing_is_quiet_and_prepared_data_needs_no_spacy(experiment):
    code = (
        "import sys; from refnet import load, run_summarization; print('imported', file=sys.stderr)\n"
        "for mode in ('--mode=train', '--max_steps=15'), ('--mode=eval',), ('--mode=decode',):\n"
        "    assert run_summarization.run(['x', *mode, *sys.argv[1:]]) == 0\n"
        "assert 'spacy' not in sys.modules"
    )
    flags = [f"--{name}={value}" for name, value in named(experiment).items()]
    result = subprocess.run([sys.executable, "-c", code, *flags], cwd=ROOT, stderr=subprocess.PIPE, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    assert result.stderr.startswith("imported\n") and "WARNING" not in result.stderr


def test_chat_keeps_the_history_and_marks_quotes(tiny_model, tmp_path, monkeypatch):
    background = BACKGROUND.replace("SLOW", "\x1b[2Jslow")
    (tmp_path / "film.txt").write_text("\ufeff" + background, encoding="utf-8")
    asked, respond = [], tiny_model.respond
    monkeypatch.setattr(tiny_model, "respond", lambda *arguments: asked.append(arguments) or respond(*arguments))
    monkeypatch.setattr(chat.api, "named_by", lambda _: tiny_model)
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{CONTEXT}\r\n\nWhy?"))
    out = succeeds("chat", background_path=tmp_path / "film.txt").out
    first = respond(background, [CONTEXT])
    assert asked[1] == (background, [CONTEXT, first.response, "Why?"])
    assert len(out.splitlines()) == 2 and "[The]" in out and "\x1b" not in out


def test_chat_refuses_an_empty_file(tmp_path):
    (tmp_path / "empty.txt").write_text("\n")
    assert "is empty" in fails("chat", background_path=tmp_path / "empty.txt")
