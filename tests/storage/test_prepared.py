from collections import Counter

import pytest

from helpers import CASES, created, fails, read_json, read_lines, reference_data, succeeds, write_lines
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
    assert sum(ours != theirs for ours, theirs in pairs) <= 8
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
            len(example.background) == 100 and example.background[example.b_start : example.b_end + 1] == example.span
        )
        assert original["background"][example.source_start :].startswith(example.source)
    with as_dataset([tmp_path / "prepared/train.bin"], None, Tally("test", Settings(max_bac_enc_steps=100))) as dataset:
        assert sum(example.b_start >= 0 for example in dataset) >= 18
    assert "20 backgrounds of 20 in train will stay shortened" in created(
        tmp_path / "more", data_path=tmp_path / "prepared", max_bac_enc_steps=500
    )
