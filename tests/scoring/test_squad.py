import pytest

from helpers import decoded, fails, read_json, reference_data, succeeds, write_lines

TEXT = "The red bus leaves at noon. The ferry is blue."
ANSWERS = {"Bus": ["red bus", "The red bus leaves", "red"], "bus": ["at noon", "noon"], "c": [], "d": [], "e": ["blue"]}


@pytest.fixture
def questions(tmp_path):
    qas = [
        {
            "id": name,
            "question": f"What of {name}?",
            "answers": [{"text": text, "answer_start": TEXT.index(text)} for text in texts],
            "is_impossible": not texts,
        }
        for name, texts in ANSWERS.items()
    ]
    return write_lines(tmp_path / "dev.json", [{"data": [{"paragraphs": [{"context": TEXT, "qas": qas}]}]}])


def scored(tmp_path, data_path, **flags):
    succeeds("score", data_path=data_path, output_dir=tmp_path / "scored", **flags)
    return read_json(tmp_path / "scored/scores.json")


def test_predictions_take_the_best_reference_and_an_empty_one_declines(questions, tmp_path):
    path = write_lines(tmp_path / "p.json", [{"Bus": "Red!", "bus": "leaves at noon", "c": "", "d": "blue", "e": ""}])
    scores = scored(tmp_path, path, multi_ref_path=questions)
    assert (scores["squad_em"], scores["squad_f1"], scores["declined"]) == (40, (100 + 80 + 100) / 5, 2)
    assert scores["answer_f1"] < scores["squad_f1"] and "without_response" not in scores
    assert "--multi_ref_path" in fails("score", data_path=path)


def test_missing_and_unknown_predictions_are_named(questions, tmp_path):
    part, unknown = write_lines(tmp_path / "a.json", [{"e": "blue"}]), write_lines(tmp_path / "b.json", [{"x": ""}])
    assert "No score counts the 4 questions" in succeeds("score", data_path=part, multi_ref_path=questions).out
    assert "has no records" in fails("score", data_path=part, multi_ref_path=write_lines(tmp_path / "empty.json", []))
    assert "no references for the example 'x'" in fails("score", data_path=unknown, multi_ref_path=questions)


def test_a_null_prediction_is_refused_with_the_way_to_decline(questions, tmp_path):
    path = write_lines(tmp_path / "a.json", [{"e": None}])
    assert 'id e: the answer is null. To decline, give ""' in fails("score", data_path=path, multi_ref_path=questions)


def test_an_accent_matches_however_it_was_typed(tmp_path):
    line = {"response": "cafe\u0301", "references": ["caf\u00e9"], "squad": True}
    scores = scored(tmp_path, write_lines(tmp_path / "a.jsonl", [line]))
    assert scores["answer_f1"] == scores["squad_em"] == 100


def test_decode_score_and_compare_agree(experiment, questions, tmp_path):
    out = tmp_path / "out"
    lines, scores = decoded(experiment, out, data_path=questions, actions="quote")
    assert scores["squad_f1"] == pytest.approx(sum(line["squad_f1"] for line in lines) / 5, abs=0.01) != 0
    for flags in ({}, {"multi_ref_path": questions}):
        assert scored(tmp_path, out, **flags).items() <= scores.items()
    predictions = write_lines(tmp_path / "p.json", [{line["example_id"]: line["text"] for line in lines}])
    for runs, flags in ((f"{out},{out}", {}), (f"{out},{predictions}", {"multi_ref_path": questions})):
        succeeds("compare", runs=runs, output_dir=tmp_path / "table", **flags)
        rows = read_json(tmp_path / "table/table.json")["rows"]
        assert [row["squad_f1"]["mean"] for row in rows] == [scores["squad_f1"]] * 2


def test_other_data_has_no_squad_scores(tmp_path):
    scores = scored(tmp_path, write_lines(tmp_path / "a.jsonl", [{"response": "red", "references": ["red"]}]))
    assert "answer_f1" in scores and "squad_f1" not in scores


@pytest.mark.slow
def test_equals_squads_own_script(tmp_path):
    folder = reference_data("data/squad")
    scores = scored(tmp_path, folder / "bert-single.predictions.json", multi_ref_path=folder / "dev-v2.0.json")
    assert (scores["squad_em"], scores["squad_f1"]) == (78.74, 81.78)
