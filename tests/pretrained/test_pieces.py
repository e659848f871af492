from functools import lru_cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, fails, write_lines
from refnet.data import Example
from refnet.pretrained.files import find
from refnet.pretrained.head import whole_words
from refnet.pretrained.pieces import Pieces, refuse_unknown_text, windows
from refnet.util import UserError

KINDS = ["distilbert", "roberta", "xlm_roberta"]


@lru_cache(maxsize=None)
def pieces_of(kind):
    return Pieces(find(str(ROOT / "tests" / f"tiny_{kind}")), 1000)


@pytest.mark.parametrize("kind", KINDS)
def test_pieces_have_the_characters_that_they_came_from(kind):
    text = "The  Town’s\r\ntower (16)"
    split = pieces_of(kind).of(text)
    first, last = split.covering([(5, 9), (9, 11), (13, 18), (20, 22)])
    assert [text[a:b] for a, b in zip(split.starts[first], split.ends[last])] == ["Town", "’s", "tower", "16"]
    assert split.ids != pieces_of(kind).of(text.lower()).ids


@pytest.mark.parametrize("kind", KINDS)
@given(st.text("aT1é. \n\u0301\u200b\ufb01İ中😀\0", max_size=30) | st.text(max_size=30))
def test_pieces_lie_in_order_in_any_text(kind, text):
    _, starts, ends = pieces_of(kind).of(text)
    assert all(0 <= start < end <= len(text) for start, end in zip(starts, ends))
    assert list(starts) == sorted(starts) and list(ends) == sorted(ends)


@pytest.mark.parametrize("kind", KINDS)
def test_a_separator_in_a_users_text_is_only_text(kind):
    pieces = pieces_of(kind)
    assert pieces.tokeniser.end not in pieces.of("a [SEP] b </s> c").ids


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_without_spaces_is_read_up_to_its_limit(kind):
    assert [pieces_of(kind).of("a, " + "t," * count).ends[-1] for count in (400, 9000)] == [803, 3003]


@given(st.integers(1, 300), st.integers(1, 60))
def test_windows_keep_every_piece_once_and_away_from_their_edges(length, room):
    pieces, found = range(length), windows(length, room)
    assert [piece for _, kept in found for piece in pieces[kept]] == list(pieces)
    for read, kept in found:
        assert len(pieces[read]) <= room and set(pieces[kept]) <= set(pieces[read])
        assert kept.start == 0 or kept.start - read.start >= room // 6


def test_an_answer_never_ends_inside_a_word_or_a_number():
    text = "Norwenby in the 1990s 北京大学"
    found = [text[slice(*whole_words(text, *part))] for part in ((3, 6), (16, 18), (22, 24))]
    assert found == ["Norwenby", "1990", "北京"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_encoder_without_pieces_for_the_data_is_refused(kind):
    files = find(str(ROOT / "tests" / f"tiny_{kind}"))
    refuse_unknown_text("it", files, [Example("", [], [], source="The tower is by the café, in Αθήνα.")])
    with pytest.raises(UserError, match="it has no pieces for 79% of the letters"):
        refuse_unknown_text("it", files, [Example("", [], [], source="The πύργος είναι")])


def test_train_refuses_such_an_encoder(tmp_path):
    turn = {"background": "Ο πύργος είναι ψηλός", "context": ["Πώς είναι;"], "response": "είναι ψηλός"}
    data = write_lines(tmp_path / "raw/train.jsonl", [turn]).parent
    message = fails("train", data_path=data, pretrained_encoder=ROOT / "tests/tiny_bert", log_root=tmp_path / "log")
    assert "no pieces for 100%" in message
