import unicodedata

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import read_json, reference_data
from refnet.corpus import token_rules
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


@pytest.mark.parametrize(
    "text, tokens",
    [
        ("6-year well-known", "6-year well - known"),
        ("(see):", "( see ) :"),
        ("3G.", "3 g ."),
        ('("so") ").', '( " so " ) ") .'),
        ("theses that've this’re", "these s that 've this ’re"),
        ("°C. 20°c.", "° c. 20 ° c ."),
        ("$5 €5 5₽ ₹5 5₩", "$ 5 € 5 5 ₽ ₹5 5₩"),
        ("⟦a⟧ 「a」", "⟦a⟧ 「 a 」"),
        ("か-き か. 中-文", "か-き か. 中 - 文"),
        ("a-b.com/c-d a-b.かき/c", "a-b.com/c-d a - b.かき/c"),
    ],
)
def test_tokens_are_those_of_spacy_2_where_spacy_3_differs(text, tokens):
    assert tokenize(text) == tokens.split()


@pytest.mark.skipif(not spacy.__version__.startswith("2."), reason="spaCy 2's tokeniser is the reference")
def test_the_rules_are_applied_as_spacy_2_applies_them():
    theirs = spacy.blank("en").tokenizer
    theirs.prefix_search, theirs.suffix_search = token_rules._PREFIX.match, token_rules._SUFFIX.search
    parts = st.sampled_from([*"().,:-'\"$°!*/3ag", "...", "``", "'s", "km", "can't", "e.g.", ":)", "a.com", "😀"])

    @settings(max_examples=400)
    @given(st.lists(parts, min_size=1, max_size=6).map("".join))
    def check(chunk):
        assert tokenize(chunk) == [token.text for token in theirs(chunk)]

    check()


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
