import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import CASES, read_json, reference_data, succeeds, write_lines
from refnet.corpus import records
from refnet.corpus.examples import convert
from refnet.corpus.layouts import questions, read_turns
from refnet.corpus.turns import EARLIER_CHARACTERS, Reading, Talk
from refnet.data import Dataset
from refnet.util import UserError

TEXT = "The ferry is red. The bus is red. It leaves at noon."
NONE = {"text": "CANNOTANSWER", "answer_start": len(TEXT) + 1}


def answer(text, after=0):
    return {"text": text, "answer_start": TEXT.index(text, after)}


def squad(*qas, context=TEXT):
    return {"version": "1", "data": [{"title": "t", "paragraphs": [{"context": context, "qas": list(qas)}]}]}


def read(tmp_path, *values, indent=None):
    (tmp_path / "x.json").write_text("\n".join(json.dumps(value, indent=indent) for value in values))
    return [convert(turn, 300).example for turn in read_turns([tmp_path / "x.json"], Reading(need_response=True))]


@pytest.mark.parametrize("indent", [None, 2])
def test_squad_questions_stand_alone_and_the_offset_picks_the_occurrence(tmp_path, indent):
    first, second, third = read(
        tmp_path,
        squad(
            {"id": "a", "question": "Bus?", "answers": [answer("is red", 20), answer("red"), answer("red")]},
            {"id": "b", "question": "Price?", "answers": [], "is_impossible": True},
            {"id": 7, "question": "When?"},
        ),
        indent=indent,
    )
    assert (first.example_id, first.b_start, first.b_end, first.references) == ("a", 7, 8, ["is red", "red", "red"])
    assert (second.context, second.response, second.answerable) == (["price", "?"], None, False)
    assert (third.example_id, third.response, third.answerable) == ("7", None, None)
    assert first.squad and second.squad and third.squad


def test_a_quac_paragraph_is_a_dialogue_and_its_marker_is_no_background(tmp_path):
    answers = [(answer("at noon"), [answer("noon"), NONE, answer("at noon")]), (NONE, [NONE, answer("red")])]
    qas = [{"question": f"Q{n}?", "orig_answer": own, "answers": listed} for n, (own, listed) in enumerate(answers * 2)]
    examples = read(tmp_path, squad(*qas, context=f"{TEXT} CANNOTANSWER"))
    assert not any(example.squad for example in examples)
    assert examples[3].turns == ["Q0?", "at noon", "Q1?", "Q2?", "at noon", "Q3?"]
    assert [(e.source, e.answerable, e.response) for e in examples[:2]] == [
        (TEXT, True, ["at", "noon"]),
        (TEXT, False, None),
    ]
    assert examples[0].references == ["noon", "CANNOTANSWER", "at noon"] and examples[0].reference_spans == ["noon"]


def test_a_chat_log_gives_what_our_own_layout_does(tmp_path):
    said = ["Which is red?", "The bus is red.", "When?", "It leaves at noon.", "Why?"]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    own = read(tmp_path, *({"background": TEXT, "context": said[:n], "response": [*said, ""][n]} for n in (1, 3, 5)))
    system = {"role": "system", "content": [{"type": "text", "text": TEXT}]}
    assert read(tmp_path, {"messages": [system, *messages]}) == own
    assert read(tmp_path, {"background": TEXT, "messages": [{**system, "content": "Be kind."}, *messages]}) == own


def test_references_and_unanswerable_turns_survive_prepare(tmp_path):
    turn = {"background": TEXT, "context": "When?"}
    turns = [{**turn, "response": "At noon.", "references": ["Noon"]}, {**turn, "answerable": "false"}]
    succeeds("prepare", data_path=write_lines(tmp_path / "train.jsonl", turns).parent, output_dir=tmp_path / "out")
    stored = [(e.references, e.answerable) for e in Dataset([tmp_path / "out/train.bin"])]
    assert stored == [(["At noon.", "Noon"], True), ((), False)]


@pytest.mark.parametrize(
    "value, message",
    [
        ({"question": "x"}, "line 1: `background` is missing.*ours.*chat logs.*SQuAD.*Holl-E"),
        ({"chat": [], "documents": {}, "labels": []}, "main_data/. Give the files of its raw_data/"),
        ({"messages": [{"role": "user", "content": "x"}]}, "there is no background"),
        ({"messages": [{"role": "narrator", "content": "x"}]}, "message 1: `role` must be one of"),
        ({"messages": "hello"}, "`messages` must be a list"),
        (squad({"id": "a"}), "article 1, paragraph 1, question 1: `question` is missing"),
        ({"background": "a", "context": "", "answerable": "perhaps"}, "`answerable` must be true or false"),
        ({"background": TEXT, "question": "Why?", "response": "So."}, "The question goes into `context`"),
    ],
)
def test_mistakes_name_their_place(tmp_path, value, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, value)


def test_in_squads_layout_the_limit_is_a_paragraphs(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_CHARACTERS", 200)
    question = {"question": "When?", "answers": [answer("noon")]}
    assert len(read(tmp_path, {"data": squad(question)["data"] * 50})) == 50
    with pytest.raises(UserError, match="paragraph 1: the record is longer than the limit"):
        read(tmp_path, squad(*[question] * 50))


@pytest.mark.slow
def test_answer_f1_gives_the_known_figures_on_doqa(tmp_path):
    path = reference_data("data/doqa/doqa-travel-test-v2.1.json")
    turns = list(read_turns([path], Reading()))
    originals = [qa["orig_answer"]["text"] for a in read_json(path)["data"] for p in a["paragraphs"] for qa in p["qas"]]
    for wanted, texts in {
        22.83: ["CANNOTANSWER"] * 1713,
        22.54: [t.background for t in turns],
        95.59: originals,
    }.items():
        lines = [
            {"response": text, "answerable": text != "CANNOTANSWER", "references": turn.references}
            for text, turn in zip(texts, turns)
        ]
        succeeds("score", data_path=write_lines(tmp_path / "output.jsonl", lines), output_dir=tmp_path / "out")
        scores = read_json(tmp_path / "out/scores.json")
        assert (scores["answer_f1"], scores["examples"]) == (wanted, 1713)


def test_a_slip_in_an_optional_key_is_named_once(tmp_path):
    turn = {"background": "It opens at nine.", "context": "When?", "response": "At nine.", "answerble": True, "url": ""}
    path = write_lines(tmp_path / "train.jsonl", [turn, turn])
    said = succeeds("prepare", data_path=path, output_dir=tmp_path / "out").err
    assert said.count("passed over") == 1 and "`answerble` is passed over. Did you mean `answerable`?" in said


def case(name):
    return [convert(turn, 300).example for turn in read_turns([CASES / name], Reading(need_response=True))]


def test_rows_of_a_dialogue_read_the_context_as_the_document():
    first, second = case("doqa_flat_rows.jsonl")
    assert (first.source, first.span, first.squad) == ("The ferry leaves at noon from Pier 4.", ["at", "noon"], False)
    assert (second.turns, second.answerable) == (["When does it leave?", "at noon", "Is there a bar?"], False)


def test_rows_and_a_list_of_paragraphs_give_the_same_examples():
    rows = case("squad_flat_rows.jsonl")
    assert rows == case("squad_paragraph_list.json") and all(e.squad and len(e.turns) == 1 for e in rows)


def test_a_row_is_a_row_whatever_else_it_has_and_other_keys_make_no_difference(tmp_path):
    row = {"context": TEXT, "question": "Bus?", "answers": {"text": ["is red"], "answer_start": [26]}}
    assert read(tmp_path, {**row, "background": "x", "response": "y", "messages": []}) == read(tmp_path, row)
    own = {"background": TEXT, "context": "Bus?", "response": "is red"}
    assert read(tmp_path, {**own, "question": "x", "answers": ["y"], "qas": []}) == read(tmp_path, own)


def test_empty_answers_are_unanswerable_only_beside_real_ones(tmp_path):
    empty, real = {"question": "Price?", "answers": []}, {"question": "When?", "answers": [answer("noon")]}
    assert [e.answerable for e in read(tmp_path, squad(empty), squad(real, empty))] == [False, True, False]
    assert [e.answerable for e in read(tmp_path, squad(empty, empty))] == [None, None]
    assert {e.answerable for e in case("squad_empty_answers.json")} == {True, False}


def test_a_message_of_weight_zero_is_only_context():
    (example,) = case("chat_weight_zero.jsonl")
    assert example.turns == ["When does it leave?", "It leaves at midnight.", "Are you sure?"]


def test_developer_is_system_and_tools_are_no_turns():
    assert case("chat_developer_role.jsonl") == case("chat_tool_call.jsonl")


@pytest.mark.parametrize("whole_file", [True, False])
def test_what_is_not_text_is_counted_once(tmp_path, whole_file):
    log = read_json(CASES / "chat_tool_call.jsonl")
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}
    log["messages"][1:1] = [picture, {"role": "assistant", "content": None, "refusal": "No."}]
    path = write_lines(tmp_path / "train.jsonl", [log, log])
    said = succeeds("prepare", data_path=path if whole_file else tmp_path, output_dir=tmp_path / "out").err
    assert "train: 2 examples" in said and "2 images, 2 refusals, 2 tool calls, 2 tool results" in said


@pytest.mark.parametrize("start, first", [(None, 3), (29, 8), ("29", 8), (27, 8)])
def test_span_start_picks_the_occurrence(tmp_path, start, first):
    record = {"background": TEXT, "context": "Bus?", "response": "Red.", "span": "red", "span_start": start}
    assert read(tmp_path, record)[0].b_start == first


@given(
    st.lists(st.builds(lambda word, n: word * n, st.sampled_from(["", "a ", "bc"]), st.integers(0, 3000)), min_size=1)
)
def test_a_talk_keeps_its_last_turn_and_a_bounded_end(turns):
    kept = Talk(turns).context()
    assert kept[-1] == turns[-1] and " ".join(turns).endswith(" ".join(kept))
    assert len(" ".join(kept[:-1])) <= EARLIER_CHARACTERS
    assert kept == turns or len(" ".join(turns[:-1])) >= EARLIER_CHARACTERS


def test_a_long_chat_log_costs_no_more_a_turn_than_a_shorter_one():
    said = [{"role": "user", "content": "When is the ferry?"}, {"role": "assistant", "content": "At noon."}] * 1000
    (last,) = questions(records.Record({"background": TEXT, "messages": said}, "here"), Reading())
    assert last.context[-1] == "When is the ferry?" and len(last.context) < 400
