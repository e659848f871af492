import shutil

import pytest

from golden_tiny import TINY
from helpers import CASES, FORMAT_1, created, recorded, write_lines
from refnet.defaults import OWN_DATA_DEFAULTS
from refnet.settings import RECORDED, Settings
from refnet.util import UserError

HOLL_E = {"mixed": "the old bridge", "context": "which?", "response": "the old bridge", "span": "old bridge"}


def test_own_conversations_get_the_settings_that_work_raw_or_prepared_by_any_release(raw, prepared, tmp_path):
    for number, data in enumerate((raw, raw / "train.jsonl", prepared, FORMAT_1 / "prepared")):
        said = created(tmp_path / str(number), data_path=data)
        assert said.count("for your own conversations: --same_start --overlap_feature --avoid_loops") == 1
        assert OWN_DATA_DEFAULTS.items() <= recorded(tmp_path / str(number)).items()


def test_holl_e_and_the_published_records_keep_the_published_defaults(tmp_path):
    write_lines(tmp_path / "raw" / "train_data.json", [HOLL_E])
    sources = [{"data_path": tmp_path / "raw"}, {"data_path": TINY / "examples.bin", "vocab_path": TINY / "vocab"}]
    for number, source in enumerate([*sources, {"data_path": tmp_path / "0" / "data"}]):
        assert "Defaults: the published code's\n" in created(tmp_path / str(number), **source)
        assert {**recorded(tmp_path / str(number)), "vocab_size": 25000} == Settings().values(RECORDED)


def test_a_flag_beats_a_parents_architecture_which_beats_the_datas_defaults(raw, tmp_path):
    parent = {"init_from": TINY / "mlp-plain/model.ckpt-0", "vocab_path": TINY / "vocab"}
    created(tmp_path / "run", data_path=raw, avoid_loops=False, **parent)
    settings = recorded(tmp_path / "run")
    assert [settings[name] for name in ("avoid_loops", "overlap_feature", "same_start")] == [False, False, True]


def test_a_baseline_skips_what_it_has_no_part_for(raw, tmp_path):
    said = created(tmp_path / "run", data_path=raw, model="s2s", overlap_feature=True)
    assert "--model=s2s has no part for --overlap_feature" in said and not recorded(tmp_path / "run")["overlap_feature"]


@pytest.mark.parametrize(
    "flags, warning",
    [
        ({"data_path": CASES / "long_responses.jsonl"}, "24 responses of 24 in train will be cut at --max_dec_steps"),
        (
            {"data_path": CASES / "long_spans.jsonl"},
            "4 spans of 4 in train cannot be quoted whole: raise --max_",
        ),
        ({"data_path": CASES / "untokenised.bin", "vocab_path": TINY / "vocab"}, "was never tokenised"),
        ({"data_path": CASES / "long_spans.jsonl"}, "can learn little from 4 turns"),
        ({"data_path": CASES / "partial_refs.jsonl", "vocab_path": TINY / "vocab"}, None),
        (
            {"data_path": CASES / "curly_twins.jsonl", "vocab_path": TINY / "vocab"},
            "% of the words in train are unknown",
        ),
        (
            {"data_path": CASES / "curly_twins.jsonl", "vocab_path": CASES / "unsorted_vocab", "vocab_size": 6},
            "--vocab_size=6 drops 2 words that are commoner",
        ),
    ],
)
def test_input_that_cannot_work_gets_one_warning_or_an_error(flags, warning, tmp_path):
    if warning:
        assert created(tmp_path / "run", **flags).count(warning) == 1
    else:
        with pytest.raises(UserError, match="line 2: `response` is missing"):
            created(tmp_path / "run", **flags)


def test_a_background_setting_that_cannot_take_effect_is_refused(raw, tmp_path):
    write_lines(tmp_path / "raw" / "train_data.json", [HOLL_E])
    created(tmp_path / "short", data_path=tmp_path / "raw")
    shutil.copytree(tmp_path / "short" / "data", tmp_path / "prepared")
    with pytest.raises(UserError, match="prepared with --background=mixed-short, not mixed-long"):
        created(tmp_path / "long", data_path=tmp_path / "prepared", background="mixed-long")
    with pytest.raises(UserError, match="--background is for Holl-E's layout"):
        created(tmp_path / "own", data_path=raw, background="oracle")
