import pytest

from helpers import ROOT, SMALL, fails, named, run, succeeds
from refnet.commands.flags import parse
from refnet.settings import TABLE
from refnet.storage import checkpoints
from refnet.util import UserError


@pytest.mark.parametrize(
    "mode, arguments, message",
    [
        ("train", ["--hiden_dim=3"], "Did you mean --hidden_dim?"),
        ("train", ["--lr=fast"], "--lr=fast"),
        ("train", ["--lr=nan"], "--lr must be above 0"),
        ("train", ["--batch_size=0"], "--batch_size must be at least 1"),
        ("train", ["--attention=dot"], "one of additive, luong"),
        ("train", ["--checkpoint=x"], "does not use --checkpoint"),
        ("train", ["--data_path", "a.bin", "b.bin"], "quotes around a glob"),
        ("train", ["--flagfile=absent.flags"], "absent.flags"),
        ("decode", ["--data_path=absent_*.bin"], "no file or folder matches absent_*.bin"),
        ("decode", [], "there is no experiment in log/refnet"),
        ("eval", [], "there is no experiment"),
        ("score", ["--data_path=absent.jsonl"], "absent.jsonl: No such file"),
        ("prepare", ["--data_path=."], "holds no raw text"),
        ("prepare", ["--background=long"], "one of mixed-short"),
        ("eval", ["--beam_size=4"], "--mode=eval does not use --beam_size, which is for decode"),
        ("prepare", ["--vocab_size=9"], "does not use --vocab_size"),
        ("decode", ["--nosingle_pass"], "is for --mode=eval"),
        ("chat", [], "needs --background_path"),
        ("chat", ["--background=manual.txt"], "Did you mean --background_path?"),
        ("train", ["--reader=x"], "Did you mean --pretrained_encoder?"),
        ("fly", [], "--mode must be one of"),
    ],
)
def test_a_mistake_gets_a_message(mode, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in fails(mode, *arguments)


def test_a_mode_without_its_flag_is_shown_with_it():
    with pytest.raises(UserError, match="--mode=chat"):
        parse(["refnet", "chat"], ["chat"])


def test_help_lists_every_setting_and_no_foreign_flag():
    page = run("train", "--help").out
    assert all(name in page for name in TABLE) and "logtostderr" not in page
    assert max(map(len, page.splitlines())) <= 100


def test_the_shipped_flag_file_serves_a_whole_run(prepared, tmp_path):
    flags = {"flagfile": ROOT / "better.flags", "log_root": tmp_path}
    succeeds("train", data_path=prepared, max_steps=1, **SMALL, **flags)
    assert "seq2seq/embedding/overlap" in checkpoints.read(tmp_path / "refnet/train/model.ckpt-1")
    assert "BLEU" in succeeds("decode", **flags).out


def test_a_flag_file_is_read_as_saved_and_may_hold_flags_of_other_modes(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "more.flags").write_text("--beam_size=4\n--flagfile=~/run.flags")
    lines = ["\ufeff--log_root=~/runs", "# a comment", " --lr=0.5 ", "--flagfile=~/more.flags", "--data_path=x"]
    (tmp_path / "run.flags").write_bytes("\r\n".join(lines).encode())

    def given(mode):
        return parse(["refnet", f"--mode={mode}", "--flagfile", "~/run.flags"], [mode])

    assert (given("train").root, given("train").settings) == (tmp_path / "runs/refnet", {"lr": 0.5})
    assert (given("chat").settings, given("eval").settings) == ({"beam_size": 4}, {})


def test_a_setting_that_could_not_change_a_trained_model_is_refused(experiment):
    assert "it needs a --beam_size above 1" in fails("decode", word_reward=1, **named(experiment))
    assert "--lr=0.5 differs from its 0.001" in fails("decode", lr=0.5, **named(experiment))
    assert "needs Holl-E's raw files" in fails("decode", background="oracle", **named(experiment))
