import shutil

import pytest

import refnet
from golden_tiny import TINY, expected
from helpers import CASES, SMALL, decoded, fails, named, read_json, read_lines, reference_data, succeeds, write_lines
from refnet.scoring.scorer import table
from refnet.settings import DATA, with_role
from refnet.storage import checkpoints

PUBLISHED = {"checkpoint": TINY / "rnn-matching" / "model.ckpt-0", "vocab_path": TINY / "vocab"}


def test_a_published_checkpoint_needs_no_experiment(tmp_path):
    wanted = expected("rnn-matching")
    limits = {name: wanted["hparams"][name] for name in with_role(DATA)}
    flags = {"appoint_test": f"{PUBLISHED['checkpoint']}.index", "vocab_path": TINY / "vocab", **limits}
    succeeds("test", data_path=TINY / "*.bin", output_dir=tmp_path, batch_size=2, **flags)
    lines = read_lines(tmp_path / "output.jsonl")
    assert [(line["example_id"], line["actions"]) for line in lines] == [
        (g["example_id"], g["actions"]) for g in wanted["greedy"]
    ]
    scores = read_json(tmp_path / "scores.json")
    assert {name: scores[name] for name in wanted["losses"]} == pytest.approx(wanted["losses"], abs=1e-4)
    assert (tmp_path / "hypotheses.txt").read_text().splitlines() == [line["response"] for line in lines]
    assert (tmp_path / "references.txt").read_text().splitlines() == [line["reference"] for line in lines]

    succeeds("score", data_path=tmp_path / "output.jsonl", output_dir=tmp_path / "again")
    assert read_json(tmp_path / "again" / "scores.json").items() <= scores.items()
    assert "holds the results for" in fails("score", data_path=tmp_path / "output.jsonl", output_dir=tmp_path)


def test_raw_and_prepared_agree_and_each_input_has_its_own_folder(experiment, raw, tmp_path):
    questions = [{"Background": r["background"], "context": r["context"]} for r in read_lines(raw / "test.jsonl")[:3]]
    succeeds("decode", **named(experiment))
    (own,) = (experiment / "decode").iterdir()
    succeeds("decode", data_path=write_lines(tmp_path / "test.jsonl", questions), **named(experiment))
    (other,) = set((experiment / "decode").iterdir()) - {own}
    answers = read_lines(other / "output.jsonl")
    assert [line["example_id"] for line in answers] == ["1", "2", "3"]
    for answer, line in zip(answers, read_lines(own / "output.jsonl")):
        assert all(answer[key] == line[key] for key in ("actions", "text", "quotes"))
    assert sorted(path.name for path in other.iterdir()) == [
        "hypotheses.txt",
        "input.json",
        "output.jsonl",
        "report.html",
    ]


def test_raw_holl_e_is_read_in_the_setting_that_was_trained_on(tmp_path):
    record = {"oracle_reduced": "right", "mixed": "wrong", "context": "", "response": "right", "span": "right"}
    write_lines(tmp_path / "train_data.json", [record])
    succeeds("prepare", data_path=tmp_path, background="oracle", output_dir=tmp_path / "oracle")
    succeeds("train", data_path=tmp_path / "oracle", max_steps=1, log_root=tmp_path, **SMALL)
    flags = {"data_path": tmp_path / "train_data.json", "log_root": tmp_path, "output_dir": tmp_path / "out"}
    succeeds("decode", actions="quote", **flags)
    assert read_lines(tmp_path / "out/output.jsonl")[0]["quotes"][0]["text"] == "right"
    assert refnet.load(tmp_path / "refnet", actions="quote").respond_all([record])[0].quotes[0].text == "right"
    assert "holds the results for other input" in fails("decode", background="mixed-short", **flags)


def test_n_best_lists(experiment, tmp_path):
    succeeds("decode", beam_size=3, n_best=2, output_dir=tmp_path / "out", **named(experiment))
    for line in read_lines(tmp_path / "out" / "output.jsonl"):
        first, second = line["n_best"]
        assert first["response"] == line["response"] != second["response"] and first["score"] >= second["score"]


def test_a_missing_reference_id_leaves_no_results(experiment, tmp_path):
    multi = write_lines(tmp_path / "multi.json", [{"other": {"responses": ["a"], "spans": ["a"]}}])
    assert "generated-test-1-1" in fails(
        "decode", multi_ref_path=multi, output_dir=tmp_path / "out", **named(experiment)
    )
    assert not list(tmp_path.glob("out/*"))


def test_wrong_checkpoints_and_vocabularies_are_refused(experiment, tmp_path):
    def refusal(**flags):
        return fails("decode", data_path=TINY / "examples.bin", output_dir=tmp_path / "out", **flags)

    (tmp_path / "short").write_text("the 1\n")
    checkpoints.write(tmp_path / "other.ckpt", {"conv/kernel": [1.0]})
    assert "too short" in refusal(**{**PUBLISHED, "vocab_path": tmp_path / "short"})
    assert "--vocab_path" in refusal(checkpoint=PUBLISHED["checkpoint"])
    assert "not a RefNet checkpoint" in refusal(**{**PUBLISHED, "checkpoint": tmp_path / "other.ckpt"})
    assert "there is no checkpoint" in refusal(**{**PUBLISHED, "checkpoint": tmp_path / "model.ckpt-9"})
    assert "another model" in refusal(checkpoint=PUBLISHED["checkpoint"], **named(experiment))
    assert "is not the vocabulary of" in refusal(vocab_path=TINY / "vocab", **named(experiment))
    assert "--hidden_dim=9 differs from its 8" in refusal(hidden_dim=9, **named(experiment))
    shutil.rmtree(experiment / "train")
    assert "no checkpoint yet" in refusal(**named(experiment))


@pytest.mark.slow
def test_the_published_doc2dial_checkpoint_gives_its_responses_and_scores(tmp_path):
    golden = reference_data("golden/doc2dial")
    limits = {"max_bac_enc_steps": 150, "max_con_enc_steps": 40, "max_dec_steps": 40}
    succeeds(
        "decode",
        checkpoint=golden / "model.ckpt-1112",
        vocab_path=golden / "vocab",
        data_path=golden,
        output_dir=tmp_path,
        **limits,
    )
    pairs = zip(read_lines(tmp_path / "output.jsonl"), read_lines(golden / "test_output.jsonl"))
    assert sum(theirs.items() <= ours.items() for ours, theirs in pairs) == 272
    wanted, scores = read_json(golden / "test_scores.json"), read_json(tmp_path / "scores.json")
    assert {name: scores[name] for name in wanted} == pytest.approx(wanted, abs=0.01)


@pytest.mark.parametrize("name", ["blank_responses.jsonl", "partial_refs.jsonl"])
def test_only_turns_with_a_reference_are_scored(experiment, tmp_path, name):
    flags = {"actions": "quote", **named(experiment)}
    printed = succeeds("decode", data_path=CASES / name, output_dir=tmp_path / "all", **flags).out
    assert "Only 1 of the 10 responses can be scored" in printed and "10 of 10 responses quote" in printed
    scores = read_json(tmp_path / "all/scores.json")
    first = write_lines(tmp_path / "first.jsonl", read_lines(CASES / name)[:1])
    _, alone = decoded(experiment, tmp_path / "one", data_path=first, actions="quote")
    assert all(scores[key] == pytest.approx(alone[key]) for key in ("examples", "bleu", "rouge_l", "f1", "total_loss"))
    succeeds("score", data_path=tmp_path / "all", output_dir=tmp_path / "again")
    assert read_json(tmp_path / "again/scores.json").items() <= scores.items()


def test_what_is_assumed_or_amiss_is_said(experiment, tmp_path):
    said = succeeds(
        "decode", data_path=CASES / "untokenised.bin", output_dir=tmp_path / "a", max_dec_steps=9, **PUBLISHED
    ).err
    assert "Assuming --max_bac_enc_steps=300 --max_con_enc_steps=65 --max_span_len=45" in said
    assert "% of the words in untokenised.bin are unknown" in said
    questions = write_lines(tmp_path / "same.jsonl", [{"background": "It is old.", "context": "Is it?"}] * 10)
    assert "10 of 10 responses are one and the same" in succeeds("decode", data_path=questions, **named(experiment)).err


def test_a_checkpoint_with_more_variables_than_the_model_is_refused(tmp_path):
    checkpoints.write(tmp_path / "more", {**checkpoints.read(PUBLISHED["checkpoint"]), "seq2seq/coverage/w": [1.0]})
    flags = {
        **PUBLISHED,
        "checkpoint": tmp_path / "more",
        "data_path": TINY / "examples.bin",
        "output_dir": tmp_path / "out",
    }
    assert "it also has seq2seq/coverage/w" in fails("decode", **flags)


def test_a_checkpoint_is_not_called_the_best_unless_it_was_validated(experiment):
    (experiment / "validation.json").unlink()
    (experiment / "train/model.ckpt-10.index").write_bytes(b"damaged")
    assert "Using step 5, which has not been validated" in succeeds("decode", **named(experiment)).err


def test_whatever_a_total_counts_its_lines_show(experiment, tmp_path):
    turns = read_lines(CASES / "some_unanswerable.jsonl")
    data = write_lines(tmp_path / "turns.jsonl", [*turns, {**turns[0], "references": ["At nine."]}])
    lines, scores = decoded(experiment, tmp_path / "out", data_path=data, actions="quote")
    for name, count in (("answer_f1", 4), ("rouge_l", 3), ("multi_ref_rouge_l", 3)):
        own = [line[name] for line in lines if name in line]
        assert len(own) == count and sum(own) / count == pytest.approx(scores[name], abs=0.01)


def test_turns_that_were_also_in_training_are_counted_everywhere(experiment, raw, tmp_path):
    seen = [
        {**turn, "example_id": f"new-{n}", "background": f"Page {n}. {turn['background']}"}
        for n, turn in enumerate(read_lines(raw / "train.jsonl")[:2])
    ]
    data, out = write_lines(tmp_path / "mixed.jsonl", [*seen, *read_lines(raw / "test.jsonl")]), tmp_path / "out"
    note = "2 of the 8 scored turns were also in training"
    assert note in succeeds("decode", data_path=data, output_dir=out, **named(experiment)).out
    assert note in (out / "report.html").read_text("utf-8") and read_json(out / "scores.json")["also_in_training"] == 2
    assert [n for n, line in enumerate(read_lines(out / "output.jsonl")) if line.get("also_in_training")] == [0, 1]
    assert note in succeeds("score", data_path=out).out and note in succeeds("compare", runs=out).out
    _, clean = decoded(experiment, tmp_path / "clean")
    assert clean["also_in_training"] == 0 and "gold_span_read" not in clean
    (experiment / "data/train.bin").unlink()
    assert "also_in_training" not in decoded(experiment, tmp_path / "unknown")[1]


def test_the_share_of_gold_spans_in_what_was_read(experiment, tmp_path):
    words = "alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima"
    turns = [
        {"background": background, "context": "?", "response": span, "span": span}
        for background, span in [(words, "delta echo"), (words, "echo foxtrot"), (words, "lima"), ("kilo lima", "lima")]
    ]
    turns.append({"background": words, "context": "?", "response": "no idea at all"})
    holl_e = [{"mixed": turn.pop("background"), "span": "", **turn} for turn in map(dict, turns)]
    for name, records in (("windows", turns), ("cut", holl_e)):
        data = write_lines(tmp_path / f"{name}.jsonl", records)
        lines, scores = decoded(experiment, tmp_path / name, data_path=data, max_bac_enc_steps=5)
        assert [line.get("gold_span_read") for line in lines] == [True, False, False, None, None]
        assert scores["gold_span_read"] == 50 and "50.00% of the gold spans lay in what was read" in table(scores)


@pytest.mark.parametrize("which", [0, 1], ids=["index", "data"])
def test_a_checkpoints_missing_file_is_named(tmp_path, which):
    prefix = shutil.copytree(TINY / "rnn-matching", tmp_path / "copy") / "model.ckpt-0"
    gone = checkpoints.files(prefix)[which]
    gone.unlink()
    flags = {**PUBLISHED, "checkpoint": prefix, "data_path": TINY / "examples.bin", "output_dir": tmp_path / "out"}
    assert f"{gone} is missing" in fails("decode", **flags)
