import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import CASES, fails, read_json, reference_data, succeeds, write_lines
from refnet.scoring.declining import best_threshold
from refnet.scoring.metrics import common_subsequence_length, response_scores, span_scores
from refnet.scoring.scorer import table

letters = st.lists(st.sampled_from("abc"), max_size=12)


@given(letters, letters)
def test_common_subsequence_equals_the_table(first, second):
    row = [0] * (len(second) + 1)
    for a in first:
        above, row = row, [0]
        for place, b in enumerate(second):
            row.append(above[place] + 1 if a == b else max(above[place + 1], row[place]))
    assert common_subsequence_length(first, second) == row[-1]


def test_scores_worked_from_their_definitions():
    assert response_scores("a b c d a".split(), "a b c d e f".split()) == pytest.approx(
        {
            "bleu": 100 * math.exp(1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25,
            "rouge_1": 100 * 2 * 4 / (4 + 6),
            "rouge_2": 100 * 2 * 3 / (4 + 5),
            "rouge_l": 100 * (1 + 1.2**2) * (4 / 6) * (4 / 5) / (4 / 6 + 1.2**2 * 4 / 5),
        }
    )
    assert span_scores(["The", "ship", "!"], ["ship"]) == {"f1": 100, "exact_match": 100}


def score(tmp_path, records, **flags):
    succeeds("score", data_path=write_lines(tmp_path / "output.jsonl", records), output_dir=tmp_path / "out", **flags)
    return read_json(tmp_path / "out" / "scores.json")


def test_no_span_an_empty_response_and_chinese(tmp_path):
    scores = score(
        tmp_path, [{"response": "", "reference": "a"}, {"response": "你好", "reference": "你好", "spans": ""}]
    )
    assert (scores["bleu"], scores["rouge_l"], scores["f1"], scores["span_num"]) == (0, 50, None, 0)


def test_scores_against_found_spans_say_so(tmp_path):
    path = write_lines(
        tmp_path / "output.jsonl",
        [{"response": "a", "reference": "a", "reference_span": span, "span_found": True} for span in ("a", "")],
    )
    assert "1 of the gold spans are spans found by search" in succeeds("score", data_path=path).out


@pytest.mark.parametrize(
    "text, tokens",
    [
        ("It isn't old.", "it is n't old ."),
        ("it is old, they say", "it is old , they say"),
        ("It is old .", "it is old ."),
        ("a well-known old ship", "a well - known old ship"),
        ("it’s the ship’s bell", "it 's the ship 's bell"),
    ],
)
def test_raw_text_on_either_side_is_tokenised_unless_that_is_forbidden(tmp_path, text, tokens):
    for line in ({"response": text, "reference": tokens}, {"response": tokens, "reference": text}):
        assert score(tmp_path, [line])["bleu"] == 100 > score(tmp_path, [line], tokenize=False)["bleu"]


def test_a_file_in_tokens_is_split_on_spaces_whatever_a_few_of_its_lines_look_like(tmp_path):
    odd = [{"response": text, "reference": text.lower()} for text in ("Dr.", "i 'm [UNK]", "UNK")]
    lines = [{"response": "well-known .", "reference": "well ."}] * 40 + odd
    assert score(tmp_path, lines) == score(tmp_path, lines, tokenize=False) != score(tmp_path, lines, tokenize=True)


def test_an_abbreviation_does_not_make_tokens_raw_text(tmp_path):
    lines = [{"response": text, "reference": text} for text in ("i 've met him .", "ask dr. lee")]
    lines[1]["reference"] += " ."
    assert score(tmp_path, lines) == score(tmp_path, lines, tokenize=False)


def test_a_file_of_references_with_cannotanswer_gives_every_turn_an_answer_f1(tmp_path):
    listed = {"a": {"responses": ["CANNOTANSWER"]}, "b": {"responses": ["It's at noon.", "CANNOTANSWER", "At noon."]}}
    lines = [{"example_id": "a", "response": "CANNOTANSWER"}, {"example_id": "b", "response": "At noon."}]
    scores = score(tmp_path, lines, multi_ref_path=write_lines(tmp_path / "multi.json", [listed]))
    assert scores["answer_f1"] == (100 + (100 + 80) / 2) / 2


def test_cannotanswer_is_declining_in_any_field_and_case(tmp_path):
    assert case("score_cannotanswer.jsonl", tmp_path / "case")[0]["answer_f1"] == 100
    lines = [
        {"example_id": "a", "response": "cannotanswer", "reference": "CANNOTANSWER"},
        {"example_id": "b", "response": " CANNOTANSWER", "spans": "CANNOTANSWER", "reference": "at noon"},
        {"example_id": "c", "response": "noon", "references": ["cannotanswer"]},
    ]
    scores = score(tmp_path, lines)
    assert [scores[name] for name in ("answer_f1", "declined", "unanswerable", "quoting")] == [33.33, 2, 2, 0]
    multi = write_lines(tmp_path / "multi.json", [{"a": {"responses": ["CANNOTANSWER"]}}])
    assert score(tmp_path, [{"example_id": "a", "response": "CANNOTANSWER"}], multi_ref_path=multi)["answer_f1"] == 100


def test_multiple_references_take_the_best_and_need_every_id(tmp_path):
    multi = tmp_path / "multi.json"
    multi.write_text(json.dumps({"7": {"responses": ["No.", "It cost 90 million."], "spans": ["no", 90]}}))
    record = {"example_id": 7, "response": "it cost 90 million .", "spans": "90", "reference": "no ."}
    scores = score(tmp_path, [record], multi_ref_path=multi)
    assert (scores["bleu"], scores["multi_ref_bleu"], scores["multi_ref_exact_match"]) == (0, 100, 100)
    other = write_lines(tmp_path / "other.jsonl", [{**record, "example_id": "x"}])
    assert "no references for the example 'x'" in fails("score", data_path=other, multi_ref_path=multi)


@pytest.mark.slow
def test_equals_the_published_scorer_on_holl_e(tmp_path):
    folder = reference_data("data/holl-e")
    multi = folder / "multi_reference_test.json"
    succeeds("score", data_path=folder / "system_output.jsonl", multi_ref_path=multi, output_dir=tmp_path)
    wanted = read_json(reference_data("golden/holl-e-scores.json"))
    scores = read_json(tmp_path / "scores.json")
    assert {name: scores[name] for name in wanted} == pytest.approx(wanted, abs=0.01) and scores["examples"] == 4191


def case(name, tmp_path, **flags):
    printed = succeeds("score", data_path=CASES / name, output_dir=tmp_path, **flags).out
    return read_json(tmp_path / "scores.json"), printed


def test_curly_quotes_give_the_tokens_of_prepare(tmp_path):
    assert case("score_curly.jsonl", tmp_path, tokenize=True)[0]["bleu"] == 100


def test_without_a_gold_span_there_is_no_f1(tmp_path):
    scores, printed = case("score_no_reference_span.jsonl", tmp_path / "none")
    assert scores["f1"] is scores["f1_all"] is None and "not measured" in printed and "`reference_span`" in printed
    scores, _ = case("score_no_gold_span.jsonl", tmp_path / "one")
    assert (scores["f1"], scores["f1_all"], scores["span_num"]) == (100, 100, 1)


def test_f1_all_counts_a_response_that_does_not_quote(tmp_path):
    line = {"response": "a b", "reference": "a b", "reference_span": "b"}
    scores = score(tmp_path, [{**line, "spans": "b"}, line])
    assert (scores["f1"], scores["f1_all"]) == (100, 50)
    assert "not measured: no response with a gold span quotes" in table(score(tmp_path, [line]))


def test_answer_f1_leaves_each_reference_out_in_turn_and_declining_has_its_price(tmp_path):
    listed = {"reference": "red bus", "references": ["red bus", "Red!", "CANNOTANSWER", "ferry"]}
    lines = [
        {"response": "red bus", **listed},
        {"response": "", "answerable": False, **listed},
        {"response": "", "answerable": False, "reference_answerable": False},
        {"response": "red", "references": ["CANNOTANSWER", "red"]},
    ]
    scores = score(tmp_path, lines)
    assert scores["answer_f1"] == pytest.approx(((100 + 100 + 200 / 3) / 3 + 0 + 100 + 0) / 4, abs=0.01)
    assert (scores["rouge_1"], scores["declined"], scores["rightly_declined"], scores["examples"]) == (50, 2, 1, 4)
    assert "* Multi-reference BLEU is a mean of sentence BLEUs" in table(scores)


@pytest.mark.parametrize(
    "turns, threshold",
    [
        ([(0.1, -50), (0.9, -50)], 0),  # declining never pays
        ([(0.6, 100)] * 8 + [(0.9, -50)], 0.5),  # a few turns are no reason to move
        ([(0.6, 100)] * 10 + [(0.9, -50)], 0.75),
        ([(0.1, 100)] + [(0.3, -50)] * 10, 0.2),
        ([(0.3, -50)] * 10 + [(0.9, 10)], 0),
        ([(0.6, 100)] * 10 + [(1, 100)] * 9, 0.8),
    ],
)
def test_the_threshold_leaves_a_half_only_for_a_clear_gain(turns, threshold):
    assert best_threshold(*zip(*turns)) == pytest.approx(threshold)


@given(st.lists(st.tuples(st.sampled_from([0.1, 0.3, 0.6, 0.8, 1]), st.integers(-100, 100)), min_size=1))
def test_on_much_data_no_threshold_gains_more(turns):
    def gain(threshold):
        return sum(gained for confidence, gained in turns if confidence < threshold)

    best = max(map(gain, (0, 0.2, 0.45, 0.7, 1)))
    assert gain(best_threshold(*zip(*turns * 400))) >= best - 15 * len(turns) ** 0.5
