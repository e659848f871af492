"""No command replaces what it did not make, and each refuses before it touches anything."""

import shutil

import pytest

from golden_tiny import TINY
from helpers import FORMAT_1, SMALL, contents, decoded, fails, named, read_json, read_lines, succeeds, write_lines
from refnet.storage.ownership import Source
from refnet.storage.results import Job, results_folder
from refnet.util import UserError


def refused(folder, mode, **flags):
    before = contents(folder)
    message = fails(mode, **flags)
    assert contents(folder) == before
    return message


@pytest.mark.parametrize("name", ["vocab", "train.bin", "chunked/test_000.bin"])
def test_prepare_keeps_files_that_it_did_not_write(raw, tmp_path, name):
    write_lines(tmp_path / name, ["mine"])
    assert "is not ours to replace" in refused(tmp_path, "prepare", data_path=raw, output_dir=tmp_path)


def test_prepare_replaces_only_its_own_work_on_the_same_input(raw, prepared, experiment, tmp_path):
    folder = shutil.copytree(prepared, tmp_path / "out")
    succeeds("prepare", data_path=raw, output_dir=folder, max_bac_enc_steps=20)
    assert "from other data" in refused(folder, "prepare", data_path=raw / "train.jsonl", output_dir=folder)
    (folder / "vocab").write_text("edited 1\n")
    assert "vocab is not ours" in refused(folder, "prepare", data_path=raw, output_dir=folder)
    assert "belongs to the experiment" in refused(experiment, "prepare", data_path=raw, output_dir=experiment / "data")


def test_the_demo_leaves_another_experiment_or_folder_alone(experiment, tmp_path):
    assert "not the demo's" in refused(experiment, "demo", **named(experiment))
    write_lines(tmp_path / "mine" / "town.txt", ["mine"])
    assert "town.txt is not ours" in refused(tmp_path / "mine", "demo", **named(tmp_path / "mine"))


def test_decode_replaces_its_own_experiments_results_and_no_others(experiment, tmp_path):
    other, out = shutil.copytree(experiment, tmp_path / "other"), tmp_path / "out"
    succeeds("decode", output_dir=out, checkpoint=experiment / "train/model.ckpt-5")
    succeeds("decode", output_dir=out, checkpoint=experiment / "train/model.ckpt-10")
    assert "another model's results" in refused(out, "decode", output_dir=out, checkpoint=other / "train/model.ckpt-5")
    published = {"checkpoint": TINY / "mlp-plain/model.ckpt-0", "vocab_path": TINY / "vocab"}
    assert "another model's" in refused(out, "decode", output_dir=out, data_path=experiment / "data", **published)


def test_a_users_own_input_json_is_kept(experiment, tmp_path):
    write_lines(tmp_path / "out" / "input.json", [["mine"]])
    assert "input.json is not ours" in refused(
        tmp_path / "out", "decode", output_dir=tmp_path / "out", **named(experiment)
    )


def test_checkpoints_moved_aside_do_not_cost_the_history(experiment, prepared, tmp_path):
    (experiment / "train").rename(tmp_path / "aside")
    for flags in ({}, {"data_path": prepared, **SMALL}):
        assert "validation history" in refused(experiment, "train", **flags, **named(experiment))


def test_the_scores_of_deleted_checkpoints_are_set_aside(experiment):
    history = (experiment / "validation.json").read_bytes()
    for path in experiment.glob("train/model.ckpt-10.*"):
        path.unlink()
    assert "are run again" in succeeds("train", epoch_num=1, **named(experiment)).err
    assert (experiment / "validation-until-10.json").read_bytes() == history


@pytest.mark.parametrize(
    "name, mode", [("vocab", "decode"), ("test.bin", "decode"), ("train.bin", "train"), ("val.bin", "eval")]
)
def test_a_changed_or_missing_data_file_is_refused_by_name(experiment, name, mode):
    shutil.copy(TINY / ("vocab" if name == "vocab" else "examples.bin"), experiment / "data" / name)
    assert f"data/{name} is not the file" in fails(mode, **named(experiment))
    (experiment / "data" / name).unlink()
    assert f"data/{name} is missing" in fails(mode, **named(experiment))


@pytest.mark.parametrize(
    "name, content",
    [
        ("validation.json", "{}"),
        ("validation.json", '{"epochs": [1]}'),
        ("experiment.json", "[]"),
        ("data/train.bin", ""),
    ],
)
def test_a_file_of_ours_with_the_wrong_shape_is_named(tmp_path, name, content):
    root = shutil.copytree(FORMAT_1 / "experiment", tmp_path / "old")
    (root / name).write_text(content)
    assert str(root / name) in fails("train", epoch_num=2, **named(root))


@pytest.mark.parametrize("name, content", [("prepared.json", "[]"), ("train.bin", ""), ("val.bin", None)])
def test_a_damaged_prepared_folder_is_named(prepared, tmp_path, name, content):
    folder = shutil.copytree(prepared, tmp_path / "prepared")
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    assert str(folder / name) in fails("train", data_path=folder, log_root=tmp_path)


def test_decoding_format_1_changes_none_of_its_files(tmp_path):
    root = shutil.copytree(FORMAT_1 / "experiment", tmp_path / "old")
    before = contents(root)
    succeeds("decode", **named(root))
    assert before.items() < contents(root).items()
    assert len(read_lines(root / "decode/test-ckpt-2/output.jsonl")) == 3


def test_a_folder_of_format_1_is_prepared_again_only_from_its_own_data(raw, tmp_path):
    folder = shutil.copytree(FORMAT_1 / "prepared", tmp_path / "old")
    other = write_lines(tmp_path / "other.jsonl", [{"background": "a b c d", "context": "?", "response": "a b c d"}])
    assert "from other data" in refused(folder, "prepare", data_path=other, output_dir=folder)
    succeeds("prepare", data_path=raw, output_dir=folder)


@pytest.mark.parametrize("name", ["output.jsonl", "scores.json", "report.html"])
def test_decode_keeps_a_file_that_was_edited(experiment, name):
    succeeds("decode", **named(experiment))
    (path,) = experiment.glob(f"decode/*/{name}")
    path.write_bytes(path.read_bytes() + b"\n")
    assert f"{name} is not ours" in refused(experiment, "decode", **named(experiment))


def test_a_file_that_is_edited_during_the_job_is_kept(tmp_path):
    job = Job("score", Source([], ""))
    with results_folder(tmp_path, job, ["a"]) as staging:
        (staging / "a").write_text("first")
    with pytest.raises(UserError, match="not ours"), results_folder(tmp_path, job, ["a"]):
        (tmp_path / "a").write_text("mine")
    assert (tmp_path / "a").read_text() == "mine"


def test_results_without_fingerprints_are_copied_before_they_are_replaced(experiment, tmp_path):
    out = tmp_path / "out"
    decoded(experiment, out)
    write_lines(out / "input.json", [{k: v for k, v in read_json(out / "input.json").items() if k != "written"}])
    write_lines(out / "output.jsonl", ["mine"])
    assert len(decoded(experiment, out)[0]) == 6
    assert [read_lines(path) for path in out.glob("earlier-*/output.jsonl")] == [["mine"]]


def test_a_plain_decode_loses_no_scores_against_several_references(experiment, raw, tmp_path):
    out, ids = tmp_path / "out", [line["example_id"] for line in read_lines(raw / "test.jsonl")]
    multi = write_lines(tmp_path / "multi.json", [dict.fromkeys(ids, {"responses": ["it is the one ."]})])
    first = decoded(experiment, out, multi_ref_path=multi)
    assert "multi_ref_bleu" in first[1] and decoded(experiment, out) == first and not list(out.glob("earlier-*"))
    multi.unlink()
    assert "multi_ref_bleu" not in decoded(experiment, out)[1]
    assert [read_json(path) for path in out.glob("earlier-*/scores.json")] == [first[1]]
