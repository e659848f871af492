import json
import shutil
import sys
from types import SimpleNamespace

import pytest

from helpers import ROOT, fails, read_json
from refnet.pretrained.files import find
from refnet.util import UserError

BERT = ROOT / "tests" / "tiny_bert"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BERT, tmp_path / "bert")


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("config.json", {"model_type": "deberta-v2"}, "model_type 'deberta-v2'"),
        ("config.json", {"hidden_size": 6}, "does not fit its config.json"),
        ("config.json", {"hidden_size": None}, "`hidden_size` is missing"),
        ("config.json", {"quantization_config": {"bits": 4}}, "quantised"),
        ("model.safetensors", lambda content: content.replace(b'"F32"', b' "I8"'), "quantised"),
        ("model.safetensors", lambda content: content[:2000], "cut off or damaged"),
        ("model.safetensors", lambda content: content[:9000], "cut off or damaged"),
        ("model.safetensors", lambda content: b"", "cut off or damaged"),
        ("model.safetensors", lambda content: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.safetensors", None, "never read from a pickle"),
        ("vocab.txt", None, "no tokenizer.json, no vocab.txt"),
    ],
)
def test_another_architecture_or_a_broken_file_is_named(folder, name, change, message):
    path = folder / name
    if isinstance(change, dict):
        path.write_text(json.dumps({**read_json(path), **change}))
    else:
        path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(UserError, match=message):
        find(str(folder))


def test_shards_are_named(folder):
    (folder / "model.safetensors").rename(folder / "model-00001-of-00002.safetensors")
    (folder / "model.safetensors.index.json").write_text("{}")
    with pytest.raises(UserError, match="several shards"):
        find(str(folder))


@pytest.fixture
def hub(monkeypatch):
    """A Hub that has the tiny BERT, unless it is given a `refusal`."""
    state = SimpleNamespace(cached=set(), asked=[], refusal=None)

    def download(name, file, local_files_only=False):
        if not local_files_only:
            state.asked.append(file)
            status, code = state.refusal or ((200, "") if (BERT / file).exists() else (404, "EntryNotFound"))
            if status != 200:
                error = OSError("no route")
                error.response = status and SimpleNamespace(status_code=status, headers={"X-Error-Code": code})
                raise error
            state.cached.add(file)
        if file not in state.cached:
            raise FileNotFoundError(file)
        return str(BERT / file)

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=download))
    return state


@pytest.mark.parametrize(
    "refusal, message",
    [((None, ""), "Check the network"), ((401, ""), "gives no model of that name"), ((401, "GatedRepo"), "is a gated")],
)
def test_no_network_an_unknown_name_or_a_gate(raw, tmp_path, hub, refusal, message):
    hub.refusal = refusal
    assert message in fails("train", data_path=raw, pretrained_encoder="some/name", log_root=tmp_path)


def test_a_cached_encoder_needs_no_network(hub):
    downloaded = find("some/name")
    hub.asked, hub.refusal = [], (None, "")
    assert find("some/name") == downloaded == find(str(BERT)) and not hub.asked


@pytest.mark.parametrize("name", ["./gone", "../gone", "~/gone", "models/bert/gone"])
def test_a_folder_that_is_gone_is_not_looked_for_on_the_hub(hub, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="does not exist"):
        find(name)
    assert not hub.asked
