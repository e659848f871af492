import io
import math
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import golden_tiny
import refnet
from helpers import ROOT, fails, named, read_lines, succeeds
from refnet.api import _even_size
from refnet.commands import chat
from refnet.corpus.vocabulary import UNK

BACKGROUND, CONTEXT = "The film is SLOW but the ending is great.", "How was the ending?"


def test_two_models_live_side_by_side(tiny_model):
    other = golden_tiny.load("mlp-plain")
    records = read_lines(golden_tiny.TINY / "examples.jsonl")[:3]
    for model, variant in ((tiny_model, "mlp-matching"), (other, "mlp-plain"), (tiny_model, "mlp-matching")):
        wanted = [golden["actions"] for golden in golden_tiny.expected(variant)["greedy"]]
        same = [response.actions == actions for response, actions in zip(model.respond_all(records), wanted)]
        assert same == [UNK not in actions for actions in wanted[:3]] and any(same)  # raw text gets no [UNK]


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
def test_importing_is_quiet_and_decoding_the_published_records_needs_no_spacy(experiment):
    code = (
        "import sys; from refnet import load, run_summarization; print('imported', file=sys.stderr)\n"
        "assert run_summarization.run(['x', '--mode=decode', '--data_path=tests/tiny/examples.bin',"
        " *sys.argv[1:]]) == 0\n"
        "assert 'spacy' not in sys.modules\n"
        "assert run_summarization.run(['x', '--mode=train', '--max_steps=15', *sys.argv[1:]]) == 0"
    )
    flags = [f"--{name}={value}" for name, value in named(experiment).items()]
    result = subprocess.run([sys.executable, "-c", code, *flags], cwd=ROOT, stderr=subprocess.PIPE, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    assert result.stderr.startswith("imported\n") and "WARNING" not in result.stderr


def test_chat_keeps_the_history_and_marks_quotes(tiny_model, tmp_path, monkeypatch):
    background = BACKGROUND.replace("SLOW", "\x1b[2Jslow")
    (tmp_path / "film.txt").write_text("\ufeff" + background, encoding="utf-8")
    asked, respond = [], tiny_model.respond
    monkeypatch.setitem(vars(tiny_model), "respond", lambda *arguments: asked.append(arguments) or respond(*arguments))
    monkeypatch.setattr(chat.api, "named_by", lambda _: tiny_model)
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{CONTEXT}\r\n\nWhy?\n" + "so " * 99))
    _, out, err = succeeds("chat", background_path=tmp_path / "film.txt")
    first = respond(background, [CONTEXT])
    assert asked[1] == (background, [CONTEXT, first.response, "Why?"])
    assert len(out.splitlines()) == 3 and "[The]" in out and "\x1b" not in out
    assert err.count("Ask more briefly") == 1


def test_a_question_that_is_cut_is_counted_and_warned_of(tiny_model, caplog):
    limit = tiny_model.settings.max_con_enc_steps
    contexts = [["so " * (limit + 3)], ["so " * limit], ["so " * (limit + 3), "Why?"]]
    responses = tiny_model.respond_all([{"background": BACKGROUND, "context": context} for context in contexts])
    assert [response.at_threshold(2).question_unread for response in responses] == [3, 0, 0]
    assert f"Only the last {limit} tokens of 1 question were read" in caplog.text


def test_chat_refuses_an_empty_file(tmp_path):
    (tmp_path / "empty.txt").write_text("\n")
    assert "is empty" in fails("chat", background_path=tmp_path / "empty.txt")


@pytest.mark.parametrize("background", ["", " \n", float("nan"), np.float32("nan")])
def test_there_is_no_answer_about_nothing(tiny_model, background):
    with pytest.raises(refnet.UserError, match="background"):
        tiny_model.respond(background, CONTEXT)


def test_numpy_numbers_a_missing_file_and_a_closed_model(tmp_path):
    with pytest.raises(refnet.UserError, match="absent: No such file"):
        refnet.load(checkpoint=golden_tiny.TINY / "mlp-plain/model.ckpt-0", vocab_path=tmp_path / "absent")
    model = golden_tiny.load("mlp-plain", beam_size=np.int64(4), word_reward=np.float32(1), same_start=np.True_)
    assert 0 <= model.respond(BACKGROUND, CONTEXT).confidence <= 1
    model.close()
    with pytest.raises(refnet.UserError, match="has been closed"):
        model.respond(BACKGROUND, CONTEXT)


def test_threads_share_one_model_and_every_layout_gives_the_same(tiny_model):
    messages = [("system", BACKGROUND), ("user", "Hello"), ("assistant", "Hi"), ("user", CONTEXT)]
    log = {"messages": [{"role": role, "content": content} for role, content in messages]}
    squad = {"data": [{"paragraphs": [{"context": BACKGROUND, "qas": [{"question": f"Hello Hi {CONTEXT}"}]}]}]}
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(tiny_model.respond_all, [[log], [squad]] * 8))
    assert found == [[tiny_model.respond(BACKGROUND, ["Hello", "Hi", CONTEXT])]] * 16


def test_a_forked_process_is_refused_rather_than_left_to_hang(tiny_model):
    child = os.fork()
    if not child:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        try:
            tiny_model.respond(BACKGROUND, CONTEXT)
        finally:
            os._exit(7 if "forked" in str(sys.exc_info()[1]) else 1)
    assert os.waitpid(child, 0)[1] >> 8 == 7


def test_chat_without_standard_input(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert "standard input is closed" in fails("chat", background_path=tmp_path)


def test_a_copied_checkpoint_answers_as_its_experiment_does(experiment, tmp_path):
    for path in experiment.glob("train/model.ckpt-10.*"):
        shutil.copy(path, tmp_path)
    copied = refnet.load(None, tmp_path / "model.ckpt-10", experiment / "data/vocab", max_dec_steps=12)
    assert copied.respond(BACKGROUND, CONTEXT) == refnet.load(None, experiment / "train/model.ckpt-10").respond(
        BACKGROUND, CONTEXT
    )


@given(st.integers(1, 5000), st.integers(1, 64))
def test_batches_are_cut_evenly_and_never_larger_than_asked(examples, most):
    size = _even_size(examples, most)
    assert 1 <= size <= most
    assert math.ceil(examples / size) <= 2 * math.ceil(examples / (2 * most))
    assert examples <= most or -examples % (2 * size) < 2 * math.ceil(examples / (2 * most))


def test_closing_a_model_in_the_middle_of_an_answer_says_so(monkeypatch):
    model = golden_tiny.load("mlp-plain")
    step = model._model.inference_step
    monkeypatch.setattr(model._model, "inference_step", lambda *given: model.close() or step(*given))
    with pytest.raises(refnet.UserError, match="has been closed"):
        model.respond(BACKGROUND, CONTEXT)


def test_an_error_names_the_keyword_and_not_the_flag():
    with pytest.raises(refnet.UserError, match=r"^n_best=3 needs a beam_size of at least that"):
        golden_tiny.load(n_best=3)
