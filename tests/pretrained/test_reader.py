import shutil
import sys

import numpy as np
import pytest

import refnet
from golden_tiny import TINY
from helpers import FORMAT_2, ROOT, created, decoded, named, read_json, recorded, succeeds, write_lines
from refnet.backend import fast_bfloat16
from refnet.corpus.examples import convert
from refnet.corpus.layouts import questions
from refnet.corpus.marks import MARKS, conversation_marks, layout_marks, marks, turn_marks
from refnet.corpus.records import Record
from refnet.corpus.turns import Reading
from refnet.data import Dataset, Example
from refnet.pretrained import head
from refnet.pretrained.architectures import read_config, read_weights
from refnet.pretrained.bert import Bert
from refnet.pretrained.files import find
from refnet.pretrained.reader import Reader
from refnet.settings import Settings
from refnet.storage import checkpoints
from refnet.util import UserError

BERT, ROBERTA = ROOT / "tests" / "tiny_bert", ROOT / "tests" / "tiny_roberta"


def bert_of(folder, layer, **options):
    config = read_config(folder / "config.json", "")
    return Bert(config, read_weights(folder / "model.safetensors", config), layer, **options)


def reader_of(folder, **options):
    settings = Settings(pretrained_encoder="it", last_turn_alone=True, max_bac_enc_steps=1200)
    return Reader(find(str(folder)), settings, bfloat16=False, **options)


def asking(background, *context):
    (turn,) = questions(Record({"background": background, "context": list(context)}, ""), Reading())
    return convert(turn, 1200).example


@pytest.fixture
def passes(monkeypatch):
    """The pieces, the states and the scores of each pass of any encoder."""
    seen, run = [], Bert.__call__

    def noting(self, ids, *others):
        results = run(self, ids, *others)
        seen.append((list(ids), *results))
        return results

    monkeypatch.setattr(Bert, "__call__", noting)
    return seen


@pytest.mark.parametrize("layers", [1, 2])
def test_berts_states_are_those_of_transformers(layers):
    wanted = read_json(BERT / "expected.json")
    first, second = wanted["first"], wanted["second"]
    states, _ = bert_of(BERT, layers, bfloat16=False)(first + second, [0] * len(first) + [1] * len(second))
    np.testing.assert_allclose(states, wanted["states"][layers - 1], atol=1e-4)


@pytest.mark.parametrize("kind", ["roberta", "xlm_roberta", "distilbert"])
def test_pieces_states_and_scores_are_those_of_transformers(kind, passes):
    folder = ROOT / "tests" / f"tiny_{kind}"
    wanted = read_json(folder / "expected.json")
    reader_of(folder)([asking(wanted["background"], "An earlier turn.", wanted["question"])])
    ((ids, states, scores),) = passes
    assert ids == wanted["ids"]
    np.testing.assert_allclose(states, wanted["states"], atol=1e-4)
    np.testing.assert_allclose(scores, wanted["scores"], atol=1e-4)


def test_bfloat16_is_used_where_it_is_fast_and_changes_little():
    wanted, bert = read_json(ROBERTA / "expected.json"), bert_of(ROBERTA, 1)
    states, _ = bert(wanted["ids"], [0] * len(wanted["ids"]))
    difference = np.abs(states - wanted["states"]).mean()
    assert difference < 0.03 and (difference > 1e-4) == fast_bfloat16()


@pytest.mark.parametrize("gap, peak, credit", [(2, 30, 1), (-5, 30, np.exp(-3)), (-5, 0, np.exp(-3 / 100))])
def test_a_head_that_finds_no_answer_is_believed_as_far_as_it_singles_out_a_place(gap, peak, credit):
    starts, ends = peak * np.eye(10)[4], np.zeros(10)
    question = np.concatenate([np.ones(8), head.question_features(np.zeros(2), gap, starts, ends)])
    marked = np.concatenate([np.ones((10, MARKS)), head.word_features(starts, ends, gap)], 1)
    assert reader_of(ROBERTA).verdict(question, marked).credit == pytest.approx(credit, 1e-5)


def test_the_heads_best_span_and_its_features_follow_from_its_scores(passes):
    reader, example = reader_of(ROBERTA), asking("a 1 b 2 c 3 d 4 e 5", "What is in the Town?")
    (span,), (read,) = reader.best_spans([example]), reader([example])
    ids, _, scores = passes[0]
    places = range(ids.index(2) + 2, len(ids) - 1)
    best = max(scores[first, 0] + scores[last, 1] for first in places for last in places if first <= last)
    assert span.gap == pytest.approx(best - scores[0].sum(), abs=1e-5)
    assert example.text[span.start : span.end].split() == example.background[span.first : span.last + 1]
    assert reader.verdict(read.question, read.marks).confidence == pytest.approx(span.confidence)
    assert [part.shape[-1] for part in read] == list(reader.widths) == [8, 23, 26]
    np.testing.assert_allclose(read.marks[[0, -1], [9, 10]], 0.1 * scores[[places[0], places[-1]], [0, 1]], 1e-5)
    np.testing.assert_allclose(read.question[8:11], 0.5 * np.array([span.gap, *scores[0]]), 1e-5)


def test_a_long_background_is_read_whole_and_each_word_sees_the_question():
    example = Example("x", ["town", "\u200b", "zebra"] * 300, ["what", "?"])
    other_end = example._replace(background=[*example.background[:-1], "zebru"])
    reads = reader_of(BERT)([example, other_end, example._replace(context=["it", "?"])])
    words, changed, asked_otherwise = (read.words for read in reads)
    assert words.shape == (900, 12) and (asked_otherwise != words).any(1).all()
    assert (changed != words)[-1].any() and not (changed != words)[:800].any()


def test_an_example_is_read_the_same_alone_and_among_others():
    texts = [("The Town.", "What?"), ("\u200b", "What?"), ("tower " * 200, "in " * 300), ("No turn.",)]
    reader, examples = reader_of(ROBERTA), [asking(*each) for each in texts]
    together = reader(examples)
    np.testing.assert_equal(together, [reader([example])[0] for example in examples])
    assert all(np.isfinite(part).all() for read in together for part in read)


def test_only_format_2_lower_cases_and_so_does_what_is_fine_tuned_from_it(raw, tmp_path, passes):
    cased = ROOT / "tests" / "tiny_distilbert"
    created(tmp_path / "new", data_path=raw, pretrained_encoder=str(cased))
    created(tmp_path / "tuned", data_path=raw, init_from=FORMAT_2 / "read")
    for name, sees_case in (("new", True), ("tuned", False)):
        kept = {path.name: path for path in (tmp_path / name / "data/encoder").iterdir()}
        reader = Reader.of_experiment({**kept, **find(str(cased))}, Settings())
        reader([asking("The Town", "What?")]), reader([asking("the town", "what?")])
        assert (passes[-1][0] != passes[-2][0]) == sees_case


@pytest.mark.slow
def test_a_grid_reads_each_example_once_and_has_a_row_for_the_reader(raw, tmp_path, monkeypatch):
    seen, read = [], Reader._read
    monkeypatch.setattr(Reader, "_read", lambda self, *given: seen.append(repr(given[0])) or read(self, *given))
    flags = {"pretrained_encoder": ROBERTA, "hidden_dim": 8, "emb_dim": 8, "max_dec_steps": 12, "epoch_num": 2}
    result = succeeds("reproduce", data_path=raw, seeds="1,2", models="bidaf", **flags, **named(tmp_path / "grid"))
    assert len(seen) == len(set(seen)) >= 27 and "reader alone" in result.out


def test_marks_show_what_is_asked_and_what_has_been_quoted():
    found = conversation_marks(list("abcdefgh"), ["h"], [*"abc", *["x"] * 50, *"def", "x", *"gh"])
    assert found.T[:3].tolist() == [[0] * 7 + [1], [1] * 6 + [0] * 2, [0] * 3 + [1] * 3 + [0] * 2]


def test_a_turns_marks_show_how_much_has_been_said_and_asked():
    background, asked = "red boats sail home at dusk".split(), "do boats sink ?".split()
    first, later = (
        turn_marks(marks(background, asked, said, ""), background, asked) / 3 for said in ([], background[3:])
    )
    assert first == pytest.approx([1 / 6, 0, 0, 0, 0, np.log(5) / 2, 1 / 2.5])
    assert later[1:5] == pytest.approx([0.5, 0.5, np.log1p(3 / 45), 1])


def test_the_head_tells_whether_its_answer_has_been_quoted():
    reader, text = reader_of(ROBERTA), "a 1 b 2 c 3"
    fresh, again = reader([asking(text, "What?"), asking(text, text, "What?")])
    assert (fresh.question[11], again.question[11]) == pytest.approx((0, 3))


def test_marks_show_lines_paragraphs_and_capitals():
    found = layout_marks(["fees", "pay", "now", ".", "or", "later"], "Fees\r\nPay now.\n \nor LATER")
    assert [np.flatnonzero(mark).tolist() for mark in found.T[1:]] == [[1, 4], [4], [0, 3], [0, 1, 5]]
    assert not layout_marks(["fees", "pay"], "")[:, 1:].any() and not layout_marks([""], " ").any()
    assert layout_marks(["fees"], "Fees").tolist() == [[0, 0, 0, 0, 1]]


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
    bare = {"data_path": TINY / "examples.bin", "vocab_path": TINY / "vocab"}
    assert "only tokens" in created(tmp_path / "third", **bare, pretrained_encoder=str(BERT))
