import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import read_json, reference_data
from refnet.corpus import tokens
from refnet.corpus.tokens import fold, token_offsets, tokenize


@pytest.mark.parametrize(
    "text, tokens",
    [
        ("I can't\u00a0go,\n Zoë.", "i ca n't go , zoë ."),
        ("``Great'' film", "`` great '' film"),
        ("[UNK]", "[ unk ]"),
        (unicodedata.normalize("NFD", "Café"), "café"),
        ("!" * 100_000, "!" * 100_000),
    ],
    ids=range(5),
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens.split()


@given(st.text() | st.text("aİΣé\u0301e \n.'\u1100\u1161\u11a8ßẞ"))
def test_offsets_lead_back_to_each_token(text):
    tokens = tokenize(text)
    offsets = token_offsets(text, tokens)
    assert offsets == sorted(offsets)
    for token, (start, end) in zip(tokens, offsets):
        assert token.replace("ς", "σ") in fold(text[start:end]).replace("ς", "σ")


def test_offsets_after_a_letter_that_lengthens():
    assert token_offsets("İzmir is Big", tokenize("İzmir is Big")) == [(0, 5), (6, 8), (9, 12)]


@pytest.mark.slow
def test_holl_e_references_get_the_papers_tokens():
    raw, theirs = (read_json(reference_data(f"data/holl-e/multi_reference_test{s}.json")) for s in ("", ".tokenized"))
    pairs = [pair for key in raw for kind in raw[key] for pair in zip(raw[key][kind], theirs[key][kind])]
    assert len(pairs) == 19886
    assert [text for text, tokens in pairs if tokenize(str(text)) != tokens.split()] == []


def test_what_the_tokeniser_remembers_is_bounded(monkeypatch):
    monkeypatch.setattr(tokens, "REMEMBERED_STRINGS", 3000)
    assert tokenize(" ".join(f"w{number}," for number in range(4000)))[-2:] == ["w3999", ","]
    assert len(tokens._tokenizer().vocab.strings) <= 3010
