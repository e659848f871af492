import numpy as np
import pytest

from refnet.corpus.marks import marks
from refnet.corpus.tokens import own_tokens
from refnet.pretrained.sentence_marks import SENTENCE_MARKS, sentence_marks, topic_marks

TEXT = "Boats sail home. Nets dry here.Fish sell well!"
TOKENS = own_tokens(TEXT)  # "here.fish" is the seventh


def marked(said):
    return sentence_marks(TOKENS, TEXT, marks(TOKENS, [], said, TEXT), np.full(10, 0.1)).T


def test_sentences_end_at_stops_also_where_the_space_is_missing():
    assert [np.flatnonzero(mark).tolist() for mark in marked([])[:7]] == [
        *([3, 9], [6], [0, 4, 6], [2, 6, 8]),
        *([0, 1, 2, 3], [0, 1, 2, 3], []),
    ]
    assert marked([])[9] == pytest.approx([0.4] * 4 + [0.2] * 2 + [0.4] * 4)


def test_a_quote_marks_its_whole_sentence_and_what_comes_after_it():
    opens_unquoted, after, quoted, lately = marked(TOKENS[:3])[5:9]
    assert not opens_unquoted.any() and after.tolist() == [0] * 3 + [1] * 7
    assert quoted.tolist() == lately.tolist() == [0.75] * 4 + [0] * 6
    _, after, quoted, lately = marked([*TOKENS[:3], *["x"] * 50])[5:9]
    assert quoted.any() and not lately.any() and not after.any()


def test_a_background_with_nothing_to_read_has_marks_too():
    assert sentence_marks([""], "", marks([""], [], [], ""), np.ones(1)).shape == (1, SENTENCE_MARKS)


def test_a_questions_words_are_counted_by_whether_the_background_and_the_talk_have_them():
    asked, said = own_tokens("Do the boats and nets sink, rot or burn?"), own_tokens("A boat may sink.")
    assert np.expm1(topic_marks(TOKENS, asked, said) / 3) == pytest.approx([2, 3, 1, 2])
