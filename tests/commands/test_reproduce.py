import pytest

from helpers import SMALL, contents, fails, read_json, recorded, succeeds, write_lines
from refnet.scoring import published

pytestmark = pytest.mark.slow


def names(root):
    return [row["name"] for row in read_json(root / "table/table.json")["rows"]]


def test_a_grid_is_trained_once_and_can_be_widened(raw, tmp_path):
    flags, root = {"data_path": raw, "log_root": tmp_path}, tmp_path / "refnet"
    first = succeeds("reproduce", epoch_num=2, **SMALL, **flags)
    assert first.err.startswith("Plan: ") and "Published" not in first.out
    variants = ["refnet, only quoting", "refnet, only generating", "refnet, the paper's start", "sentence baseline"]
    assert names(root) == ["refnet", *variants]

    before = contents(root)
    assert succeeds("reproduce", epoch_num=2, **SMALL, **flags).out == first.out and contents(root) == before
    assert "--hidden_dim=9 differs from its 8" in fails("reproduce", models="s2s", hidden_dim=9, **flags)
    assert "--lr=0.5 differs" in fails("reproduce", seeds="1,2", lr=0.5, **flags)
    assert "trained for longer" in fails("reproduce", seeds="1,2", epoch_num=1, **flags)
    assert "not the data" in fails("reproduce", **{**flags, "data_path": raw / "train.jsonl"})

    trained = contents(root / "refnet-seed1")
    assert "our versions of those models" in succeeds("reproduce", models="s2s,refnet", **flags).out
    assert names(root)[:2] == ["s2s", "refnet"] and contents(root / "refnet-seed1") == trained
    assert [recorded(root / "s2s-seed1")[name] for name in ("hidden_dim", "epoch_num")] == [8, 2]


@pytest.mark.parametrize("prefix, training, real", [("ts", 5, True), ("ts", 4, False), ("other", 5, False)])
def test_published_figures_stand_beside_holl_e_and_nothing_else(tmp_path, monkeypatch, prefix, training, real):
    monkeypatch.setattr(published, "TRAIN_EXAMPLES", 5)
    monkeypatch.setattr(published, "TEST_EXAMPLES", 3)
    turn = {"mixed": "it is old .", "oracle_reduced": "old", "context": "is it ?", "response": "old", "span": "old"}
    for split, count in (("train", training), ("test", 3)):
        write_lines(tmp_path / f"{split}_data.json", [{**turn, "example_id": f"{prefix}_0_{n}"} for n in range(count)])
    backgrounds = "oracle,mixed-short" if real else "oracle"
    out = succeeds(
        "reproduce", data_path=tmp_path, log_root=tmp_path, models="s2s", background=backgrounds, max_steps=1, **SMALL
    ).out
    table = read_json(tmp_path / "refnet/table/table.json")
    assert ("published" in table) == ("42.87" in out) == ("GLKS (Ren et al., AAAI 2020)" in out) == real
    if real:
        assert names(tmp_path / "refnet")[:2] == ["s2s (oracle)", "s2s (mixed-short)"]
        difference = table["published"][0]["differences"]["rouge_1"]
        assert difference == pytest.approx(table["rows"][0]["rouge_1"]["mean"] - 27.15)


@pytest.mark.parametrize(
    "flags, message", [({"models": "refnet,gtp"}, "--models takes refnet, gttp"), ({"seeds": "1,x"}, "--seeds takes")]
)
def test_a_mistake_is_refused_before_any_work(raw, tmp_path, flags, message):
    assert message in fails("reproduce", data_path=raw, log_root=tmp_path, **flags) and not contents(tmp_path)
