import pytest

from refnet.util import UserError, publishing


def test_a_failed_block_changes_nothing(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path, ["a", "b"]) as staging:
        (staging / "a").write_text("new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_a_set_replaces_all_of_the_earlier_one_and_what_a_killed_writer_left(tmp_path):
    for name in ("a", "b", "mine"):
        (tmp_path / name).write_text("old")
    (tmp_path / ".unfinished-a-x").mkdir()
    with publishing(tmp_path, ["a", "b"]) as staging:
        (staging / "a").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "new", "mine": "old"}


def test_a_second_writer_is_refused(tmp_path):
    with publishing(tmp_path, ["a"]) as staging:
        (staging / "a").write_text("first")
        with pytest.raises(UserError, match="another process is writing"), publishing(tmp_path, ["a"]):
            pass
    assert (tmp_path / "a").read_text() == "first"
