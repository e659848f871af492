import textwrap
from itertools import accumulate

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from helpers import fails, succeeds, write_lines
from refnet.corpus import documents
from refnet.corpus.cutting import cut
from refnet.corpus.documents import Document, document_of
from refnet.corpus.examples import convert
from refnet.corpus.passages import fitted, passages
from refnet.corpus.ranking import topic_words
from refnet.corpus.records import MAX_RECORD_CHARACTERS
from refnet.corpus.spans import locate_span, shared_run
from refnet.corpus.tokens import own_tokens
from refnet.corpus.turns import Turn

TOPICS = ("ferry", "market", "bridge", "library", "harbour", "castle", "garden", "museum")
PARAGRAPHS = [
    f"The {topic} opens at {hour} each day. Visitors to the {topic} pay {hour + 20} crowns at the gate. "
    "Children come in free, and dogs must stay outside."
    for hour, topic in enumerate(TOPICS, 1)
]
TEXT, LIMIT = "\n\n".join(PARAGRAPHS), 70
PARTS = ["a", "b", "It’s", "é", "B.", "c?", "# H", "(d)", "---", "\n", "\n\n", "\r\n", "\u00a0", "x:"]
texts = st.lists(st.sampled_from(PARTS), min_size=20, max_size=120).map(" ".join).filter(str.strip)


def asked(*turns, text=TEXT, training=False, **fields):
    return convert(Turn("here", text, turns, **fields), LIMIT, training).example


def passage_texts(text):
    found = cut(text, LIMIT)
    return [text[found.pieces[first][0] : found.pieces[end - 1][1]] for first, end in found.passages]


@pytest.mark.parametrize("width, between", [(999, "\n\n"), (999, "\n"), (60, "\n\n"), (60, "\r\n\r\n"), (80, "\n")])
def test_passages_are_the_paragraphs(width, between):
    paragraphs = [textwrap.fill(paragraph + " So it is." * (width == 80), width) for paragraph in PARAGRAPHS]
    assert passage_texts(between.join(paragraphs)) == paragraphs


def test_a_heading_stays_with_its_text_and_names_all_of_it():
    section = "\n\n".join(PARAGRAPHS[:3])
    text = f"# Summer\n\n{section}\n\n# Winter\n\n{section}"
    assert passage_texts(text)[3] == f"# Winter\n\n{PARAGRAPHS[0]}"
    assert asked("The bridge in winter?", text=text).window == (text.rindex(PARAGRAPHS[2]), len(text))


@pytest.mark.parametrize("title", ["Fees\n====", "## Fees", "15. Fees at Gates."])
def test_a_section_that_fits_is_one_passage(title):
    sections = [f"{title}\n\n{PARAGRAPHS[n]}\n\n{PARAGRAPHS[n + 1][:-52]}." for n in (0, 2)]
    assert passage_texts("\n\n".join(sections)) == sections


@given(texts, st.integers(4, 30))
def test_passages_fit_and_hold_every_token(text, limit):
    found = cut(text, limit)
    pieces = [own_tokens(text[start:end]) for start, end in found.pieces]
    assert sum(pieces, []) == own_tokens(text) and found.before[-1] == len(own_tokens(text))
    assert {piece for passage in found.passages for piece in range(*passage)} == set(range(len(pieces)))
    assert all(found.before[end] - found.before[first] <= limit for first, end in found.passages)


def test_in_text_without_any_break_every_short_run_lies_in_a_passage():
    words = [f"w{number}" for number in range(500)]
    found = [f" {passage} " for passage in passage_texts(" ".join(words))]
    assert all(any(f" {' '.join(words[n : n + 20])} " in passage for passage in found) for n in range(480))


@pytest.mark.parametrize("filler", ["", " So it is." * 8], ids=["with room", "at the limit"])
@pytest.mark.parametrize(
    "question, answer",
    [
        ("Has the market stalls?", "The market has tents.\n\nStalls sell honey."),
        ("Are there stalls at the bridge?", "Stalls close early.\n\nThe bridge has tea."),
    ],
    ids=["forward", "backward"],
)
def test_an_answer_may_cross_a_paragraph_break(question, answer, filler):
    first, market, bridge, *rest = (each.replace(" Children", f"{filler} Children") for each in PARAGRAPHS)
    assert answer in asked(question, text="\n\n".join([first, f"{market} {answer} {bridge}", *rest])).source


@given(st.lists(st.integers(5, 20), min_size=3, max_size=6), st.integers(0, 999), st.integers(1, 3))
@example([8, 5, 5], 0, 3)
def test_a_question_with_an_answers_words_reaches_all_of_it_wherever_it_lies(sizes, place, length):
    sentences = [f"Aa{n} bb{n} cc{n} dd{n}." for n in range(sum(sizes))]
    breaks = set(accumulate(sizes))
    written = [sentence + ("\n\n" if n in breaks else " ") for n, sentence in enumerate(sentences, 1)]
    near_a_break = sorted(breaks)[place % len(breaks)] - 1 - place % length
    for first in (place % len(sentences), near_a_break):
        answer = "".join(written[first : first + length]).strip()
        found = passages(asked(answer, text="".join(written) + " Zz." * LIMIT))
        assert any(answer in each.source for each in found) and all(len(each.background) <= LIMIT for each in found)


@pytest.mark.parametrize("limit, joined", [(80, True), (60, False)])
def test_a_paragraph_on_the_same_topic_joins_the_one_before_if_they_fit(limit, joined):
    sequel = "On Sundays the bridge is lit at night. " + "Children come in free, and dogs must stay outside. " * 2
    text = "\n\n".join([*PARAGRAPHS[:3], sequel.strip(), *PARAGRAPHS[3:]])
    assert len(cut(text, limit).passages) == len(PARAGRAPHS) + (not joined)


def test_a_common_word_does_not_lead_across_a_break():
    text = TEXT.replace("The market opens", "The market starts")
    assert asked("When does the market open?", text=text).source == PARAGRAPHS[1].replace("opens", "starts")


@pytest.mark.parametrize(
    "turn, topic",
    [("Why?", 2), ("Is it free for children?", 2), ("And the castle?", 5), ("What do I pay at the museum?", 7)],
)
def test_a_follow_up_stays_and_a_new_topic_moves(turn, topic):
    talk = ["When is the ferry?", PARAGRAPHS[0], "And the bridge?", "the bridge opens at 3 each day ."]
    example = asked(*talk, turn)
    assert example.source == PARAGRAPHS[topic] == TEXT[slice(*example.window)]


@pytest.mark.parametrize("forms", ["play plays played", "convey conveying", "carry carries", "How much weighs weight"])
def test_the_forms_of_a_word_match(forms):
    assert len(topic_words(forms)) == 1


def test_a_new_topic_moves_in_a_document_of_two_passages():
    text = "\n\n".join(paragraph + " So it is." * 3 for paragraph in PARAGRAPHS[:2])
    assert asked("The ferry?", PARAGRAPHS[0], "And the market?", text=text).source.startswith("The market")


def test_outside_training_the_span_chooses_nothing():
    question, answer = "The ferry, or the bridge?", "The museum opens at 8"
    example, bare = asked(question, response=answer), asked(question)
    found = passages(example)
    assert [each.window for each in found] == [each.window for each in passages(bare)]
    assert [each.source for each in found] == PARAGRAPHS[:3:2]
    assert all(each.b_start < 0 and each.response for each in found)
    assert fitted(asked(question, response=answer, training=True), LIMIT, training=False).window == bare.window


@pytest.mark.parametrize("question, read", [("The ferry?", 1), ("The ferry or the castle?", 2), ("Is it free?", 3)])
def test_a_passage_far_behind_the_best_is_not_read(question, read):
    assert len(passages(asked(question))) == read


def test_training_reads_the_spans_passage_and_wrong_ones_without_an_answer():
    example = asked("The ferry, or the bridge?", response="The museum opens at 8", training=True)
    *wrong, right = passages(example, training=True)
    assert right == example._replace(other_passages=()) and right.background[: right.b_end + 1] == right.response
    assert [(e.source, e.b_start, e.response, e.answerable) for e in wrong] == [
        (paragraph, -1, None, False) for paragraph in PARAGRAPHS[:3:2]
    ]
    assert len(passages(asked("The ferry?", response="No idea.", training=True), training=True)) == 1


@given(st.integers(0, 200), st.integers(1, 90))
def test_in_training_any_span_is_in_its_passage_as_far_as_it_fits(first, length):
    words = TEXT.split(" ")
    span, offset = " ".join(words[first : first + length]), len(" ".join([*words[:first], ""]))
    example = asked("The castle?", response=span, span=span, span_offset=offset, training=True)
    quoted = example.background[example.b_start : example.b_end + 1]
    assert quoted and quoted == example.span[: len(quoted)] and (quoted == example.span or len(example.span) > 45)
    assert example.window[0] <= offset < example.window[1] and len(example.background) <= LIMIT


@given(texts, st.lists(st.sampled_from(PARTS[:6]), min_size=1, max_size=8).map(" ".join))
def test_a_document_finds_the_runs_that_the_plain_search_does(text, response):
    assert Document(text, 10).shared_run(own_tokens(response)) == shared_run(own_tokens(text), own_tokens(response))


@pytest.mark.parametrize("span", ["come in free", "rary open", "absent"])
@pytest.mark.parametrize("offset", [None, TEXT.rindex("come"), TEXT.rindex("come") - 30, 10**6])
def test_a_document_finds_the_spans_that_the_plain_search_does(span, offset):
    assert Document(TEXT, LIMIT).locate(span, offset) == locate_span(span, TEXT, own_tokens(TEXT), offset)


def test_a_long_text_is_known_as_that_without_its_tokens(monkeypatch):
    monkeypatch.setattr(documents, "own_tokens", None)
    assert documents.is_long("Title" + " " * 9999 + TEXT, LIMIT)


def test_a_document_is_cut_once_and_only_the_latest_are_kept(monkeypatch):
    monkeypatch.setattr(documents, "REMEMBERED_CHARACTERS", 2 * len(TEXT) + 10)
    first, second = document_of(TEXT + " 1", LIMIT), document_of(TEXT + " 2", LIMIT)
    assert document_of(TEXT + " 1", LIMIT) is first
    document_of(TEXT + " 3", LIMIT)
    assert document_of(TEXT + " 1", LIMIT) is first and document_of(TEXT + " 2", LIMIT) is not second


def test_the_spans_that_were_within_reach_are_counted(tmp_path):
    turns = [{"background": TEXT, "context": "Ferry or bridge?", "response": PARAGRAPHS[n][:21]} for n in (0, 2, 7)]
    for split in ("train", "test"):
        write_lines(tmp_path / f"{split}.jsonl", turns)
    said = succeeds("prepare", data_path=tmp_path, output_dir=tmp_path, max_bac_enc_steps=LIMIT).err
    assert "1 of 3 spans lie in the best passage, and 2 in those that an encoder reads" in said


def test_chat_refuses_an_oversized_document_before_it_looks_for_a_model(tmp_path):
    (tmp_path / "long.txt").write_text("a" * (MAX_RECORD_CHARACTERS + 1))
    assert "longer than the limit" in fails("chat", background_path=tmp_path / "long.txt", log_root=tmp_path)
