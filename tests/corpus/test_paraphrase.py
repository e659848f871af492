from hypothesis import given
from hypothesis import strategies as st

from refnet.corpus.paraphrase import used_words, widened
from refnet.data import Example
from refnet.scoring.metrics import common_subsequence_length

BACKGROUND = "fees vary . you must bring the form to our office by friday . we close at noon".split()
RESPONSE = "yes , you must take the form to our office before friday , thanks".split()
EXAMPLE = Example("x", BACKGROUND, [], RESPONSE, BACKGROUND[6:11], 6, 10, 5, 9)
WORDS = st.lists(st.sampled_from("abcd"), max_size=8)


def spans(example):
    return (
        " ".join(example.background[example.b_start : example.b_end + 1]),
        " ".join(example.response[example.r_start : example.r_end + 1]),
    )


def test_a_span_grows_over_what_the_response_paraphrases():
    assert spans(widened(EXAMPLE, 45, 300)) == (
        "you must bring the form to our office by friday",
        "you must take the form to our office before friday",
    )
    assert spans(widened(EXAMPLE, 6, 300))[0] == "the form to our office by friday"


def test_a_span_grows_no_further_than_the_background_is_read():
    assert spans(widened(EXAMPLE, 45, 12))[1] == "you must take the form to our office"
    assert widened(EXAMPLE, 45, 10) == widened(EXAMPLE, 45, 5) == EXAMPLE


def test_an_exact_quote_a_long_span_and_no_span_stay():
    quote = EXAMPLE._replace(response=EXAMPLE.span, r_start=0, r_end=4)
    for example, limit in (quote, 45), (EXAMPLE, 2), (Example("x", BACKGROUND, [], RESPONSE), 45):
        assert widened(example, limit, 300) == example


@given(WORDS, WORDS, WORDS, WORDS, st.integers(0, 9))
def test_no_allowed_span_around_it_is_closer_to_the_response(b_before, b_after, r_before, r_after, limit):
    background, response, at = [*b_before, *"xyz", *b_after], [*r_before, *"xyz", *r_after], len(b_before)
    example = Example("x", background, [], response, "xyz", at, at + 2, len(r_before), len(r_before) + 2)

    def f1(first, last):
        left = common_subsequence_length(background[first:at], r_before)
        right = common_subsequence_length(background[at + 3 : last + 1], r_after)
        return (left + 3 + right) / (last - first + 1 + len(response))

    allowed = [(i, j) for i in range(at + 1) for j in range(at + 2, len(background)) if j - i <= max(limit, 2)]
    found = widened(example, limit, 300)
    assert (found.b_start, found.b_end) in allowed
    assert f1(found.b_start, found.b_end) == max(f1(*span) for span in allowed)
    assert response[found.r_start] == background[found.b_start] and response[found.r_end] == background[found.b_end]


def test_the_words_that_a_response_takes():
    used = used_words(widened(EXAMPLE, 45, 300), 300, 65)
    assert " ".join(word for word, taken in zip(BACKGROUND, used) if taken) == "you must the form to our office friday"
    assert used_words(EXAMPLE, 5, 65) == [0, 0, 0, 1, 1]
