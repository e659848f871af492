from collections import Counter

import pytest

from helpers import CASES, ROOT, created, fails, read_json, read_lines, recorded, reference_data, succeeds, write_lines
from refnet.corpus.tally import Tally
from refnet.corpus.vocabulary import write_vocab
from refnet.data import Dataset
from refnet.settings import Settings
from refnet.storage.data_files import SPLITS, locate
from refnet.storage.prepared import as_dataset

GOOD = {"background": "The bridge is very old.", "context": [], "response": "Yes, the bridge is very old."}


def examples(folder, split):
    return list(Dataset([folder / f"{split}.bin"]))


def test_only_training_examples_are_left_out_and_they_are_named(tmp_path):
    records = [
        {**GOOD, "example_id": 1},
        {**GOOD, "example_id": 1},
        {**GOOD, "example_id": "blank", "background": " "},
        {**GOOD, "example_id": "silent", "response": ""},
        {**GOOD, "example_id": "astray", "span": "new"},
    ]
    for name in ("train.jsonl", "dev.json"):
        write_lines(tmp_path / name, records)
    report = succeeds("prepare", data_path=tmp_path, output_dir=tmp_path).err
    assert [len(examples(tmp_path, split)) for split in ("train", "val")] == [2, 5]
    for line in ("empty background: blank (", "empty response: silent (", "span not in the background: astray ("):
        assert f"1 left out, {line}" in report
    assert (tmp_path / "vocab").read_text().splitlines()[::7] == ["the 4", ", 2"]


def test_one_file_is_split_by_background_whatever_its_order(raw, tmp_path):
    records, held = read_lines(raw / "train.jsonl"), []
    for name, ordered in (("a", records), ("b", records[::-1])):
        succeeds("prepare", data_path=write_lines(tmp_path / "all.jsonl", ordered), output_dir=tmp_path / name)
        held.append([{example.source for example in examples(tmp_path / name, split)} for split in SPLITS])
        assert sum(len(examples(tmp_path / name, split)) for split in SPLITS) == len(records)
    assert held[0] == held[1]
    assert [len(documents) for documents in held[0]] == [4, 1, 1] and len(set.union(*held[0])) == 6


def test_a_failed_run_leaves_the_earlier_folder_whole(tmp_path):
    write_lines(tmp_path / "train.jsonl", [GOOD])
    succeeds("prepare", data_path=tmp_path, output_dir=tmp_path / "out")
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    write_lines(tmp_path / "test.jsonl", [GOOD, {"context": ""}])
    assert "test.jsonl, line 2: `background` is missing" in fails(
        "prepare", data_path=tmp_path, output_dir=tmp_path / "out"
    )
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_folder_without_its_vocabulary_is_not_taken_for_whole(raw, tmp_path):
    succeeds("prepare", data_path=raw, output_dir=tmp_path)
    (tmp_path / "vocab").unlink()
    assert "did not finish" in fails("train", data_path=tmp_path, log_root=tmp_path)


def test_raw_text_edited_beside_its_prepared_form_is_noticed(tmp_path):
    write_lines(tmp_path / "train.jsonl", [GOOD])
    assert "no val split" in succeeds("prepare", data_path=tmp_path, output_dir=tmp_path).err
    assert not locate(tmp_path).raw
    write_lines(tmp_path / "train.jsonl", [GOOD, GOOD])
    assert "train.jsonl has changed" in fails("train", data_path=tmp_path, log_root=tmp_path)


def test_mixed_long_carries_its_limit(tmp_path):
    write_lines(tmp_path / "train_data.json", [{**GOOD, "background": None, "full_reduced": "the bridge"}])
    succeeds("prepare", data_path=tmp_path, output_dir=tmp_path / "out", background="mixed-long")
    assert locate(tmp_path / "out").max_bac_enc_steps == 1200


def test_the_published_chunks_are_found_in_order(tmp_path):
    (tmp_path / "chunked").mkdir()
    chunks = [tmp_path / "chunked" / f"val_{number:03}.bin" for number in (0, 101, 1000)]
    for chunk in chunks:
        chunk.touch()
    assert locate(tmp_path).split("val") == chunks


@pytest.mark.slow
def test_doc2dial_gives_the_published_records_and_vocabulary(tmp_path):
    golden = reference_data("golden/doc2dial")
    succeeds("prepare", data_path=reference_data("data/doc2dial"), output_dir=tmp_path, background="oracle")
    assert [read_json(tmp_path / "prepared.json")[split]["examples"] for split in SPLITS] == [2239, 295, 272]
    pairs = [pair for split in SPLITS for pair in zip(examples(tmp_path, split), examples(golden, split))]
    assert sum(ours[:9] != theirs[:9] for ours, theirs in pairs) <= 8
    write_vocab(
        tmp_path / "v", Counter(w for e in examples(golden, "train") for w in e.background + e.response + e.context)
    )
    assert (tmp_path / "v").read_bytes() == (golden / "vocab").read_bytes()


def test_raw_text_added_beside_its_prepared_form_is_noticed_and_can_be_prepared(tmp_path):
    write_lines(tmp_path / "train.jsonl", [GOOD])
    succeeds("prepare", data_path=tmp_path, output_dir=tmp_path)
    write_lines(tmp_path / "val.jsonl", [GOOD])
    assert "val.jsonl was added after" in fails("train", data_path=tmp_path, log_root=tmp_path)
    succeeds("prepare", data_path=tmp_path, output_dir=tmp_path)
    assert set(locate(tmp_path).files) == {"train", "val"}


def test_backgrounds_that_differ_only_in_curly_quotes_stay_together(tmp_path):
    succeeds("prepare", data_path=CASES / "curly_twins.jsonl", output_dir=tmp_path)
    documents = [{tuple(example.background) for example in examples(tmp_path, split)} for split in SPLITS]
    assert all(documents) and len(set.union(*documents)) == sum(map(len, documents))


def test_a_glob_keeps_the_splits_apart(prepared, raw, tmp_path):
    assert locate(prepared / "*.bin").files == {split: [prepared / f"{split}.bin"] for split in SPLITS}
    assert locate(raw / "*.jsonl").split("test") == [raw / "test.jsonl"]
    for name in ("a-test.jsonl", "more.jsonl"):
        write_lines(tmp_path / name, [GOOD])
    assert "others of no split: more.jsonl" in fails("train", data_path=tmp_path / "*.jsonl", log_root=tmp_path)


def test_a_lower_limit_chooses_the_stored_window_again(tmp_path):
    succeeds("prepare", data_path=CASES / "long_documents", output_dir=tmp_path / "prepared")
    created(tmp_path / "run", data_path=tmp_path / "prepared", max_bac_enc_steps=100)
    stored, originals = examples(tmp_path / "run/data", "train"), read_lines(CASES / "long_documents/train.jsonl")
    assert len(stored) == len(originals) == 20
    for example, original in zip(stored, originals):
        assert (
            len(example.background) <= 100 and example.background[example.b_start : example.b_end + 1] == example.span
        )
        assert original["background"][example.source_start :].startswith(example.source)
    with as_dataset([tmp_path / "prepared/train.bin"], None, Tally("test", Settings(max_bac_enc_steps=100))) as dataset:
        assert sum(example.b_start >= 0 for example in dataset) >= 18
    assert "20 backgrounds of 20 in train will stay shortened" in created(
        tmp_path / "more", data_path=tmp_path / "prepared", max_bac_enc_steps=500
    )


@pytest.mark.parametrize("key", ["background", "mixed"])
def test_preparing_first_makes_the_same_experiment(tmp_path, key):
    long = "\n\n".join(f"Bridge {n} is very Old. " + "It was built of stone. " * 9 for n in range(9))
    turns = [{key: text, "context": ["Hi.", "Bridge 4?"], "response": "Bridge 4 is very Old."} for text in (long, "A")]
    for split in SPLITS:
        write_lines(tmp_path / f"raw/{split}.jsonl", turns)
    succeeds("prepare", data_path=tmp_path / "raw", output_dir=tmp_path / "prepared")
    made = []
    for name in ("raw", "prepared"):
        root = tmp_path / f"from-{name}"
        created(root, data_path=tmp_path / name, pretrained_encoder=str(ROOT / "tests/tiny_bert"))
        made.append((recorded(root), read_json(root / "experiment.json")["files"]))
    assert made[0] == made[1] and examples(tmp_path / "prepared", "test")[1].source == "A"


def test_near_copies_stay_on_one_side(tmp_path):
    succeeds("prepare", data_path=CASES / "chat_session_header.jsonl", output_dir=tmp_path)
    pages = [{example.source.partition("\n")[2] for example in examples(tmp_path, split)} for split in SPLITS]
    assert all(pages) and len(set.union(*pages)) == sum(map(len, pages))


def test_with_under_three_groups_all_are_trained_on_and_train_says_why(tmp_path):
    words = [f"word{number}" for number in range(300)]
    excerpts = [{**GOOD, "background": " ".join(words[start : start + 60])} for start in range(0, 240, 30)]
    said = created(tmp_path / "run", data_path=write_lines(tmp_path / "all.jsonl", excerpts))
    assert "8 different backgrounds form 1 group" in said and "nothing is held out" in said and "train: 8" in said


@pytest.mark.parametrize("mode", ["prepare", "train"])
def test_text_without_spaces_is_refused(tmp_path, mode):
    place = {"output_dir" if mode == "prepare" else "log_root": tmp_path}
    assert "without spaces between their words" in fails(mode, data_path=CASES / "unspaced.jsonl", **place)


@pytest.mark.parametrize(
    "text",
    [
        "渡轮 每天 中午 从 四号 码头 出发",
        "See https://example.org/a-very-long-address/of-a-page",
        "Donaudampfschifffahrt ab",
    ],
)
def test_segmented_text_and_long_words_are_not_refused(tmp_path, text):
    write_lines(tmp_path / "train.jsonl", [{**GOOD, "background": text}])
    write_lines(tmp_path / "test.jsonl", read_lines(CASES / "unspaced.jsonl"))
    assert "test: 1 example" in succeeds("prepare", data_path=tmp_path, output_dir=tmp_path).err


def test_the_context_limit_follows_the_turns_and_a_cut_turn_is_counted(tmp_path):
    path = CASES / "long_question.jsonl"
    assert "only from the end" not in created(tmp_path / "a", data_path=path)
    assert recorded(tmp_path / "a")["max_con_enc_steps"] == len(examples(tmp_path / "a/data", "train")[0].context) > 65
    assert "1 last turn of 1 in train will be read only" in created(
        tmp_path / "b", data_path=path, max_con_enc_steps=65
    )
    (record,) = read_lines(path)
    record["mixed"] = record.pop("background")
    created(tmp_path / "c", data_path=write_lines(tmp_path / "holl-e.jsonl", [record]))
    assert recorded(tmp_path / "c")["max_con_enc_steps"] == 65
