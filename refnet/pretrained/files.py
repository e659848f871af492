"""An encoder's files, from a folder or from the Hugging Face Hub. Weights are read from safetensors alone."""

import json
import os
import re
from pathlib import Path
from typing import Any, Callable, Dict, Mapping, Optional, Sequence

import numpy as np

from refnet.pretrained.bert import ACTIVATIONS, BertConfig, shapes
from refnet.util import UserError, needing_extra, read_json

CONFIG, WEIGHTS = "config.json", "model.safetensors"
TOKENIZER, PIECES, TOKENIZER_CONFIG = "tokenizer.json", "vocab.txt", "tokenizer_config.json"
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_PLAIN_BERT: Mapping[str, Sequence[Any]] = {
    "model_type": ["bert"],
    "position_embedding_type": ["absolute"],
    "hidden_act": list(ACTIVATIONS),
    "is_decoder": [False],
}
_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "F64": "<f8"}
_MAX_HEADER_BYTES = 100_000_000


def read_config(path: Path, name: str) -> BertConfig:
    """The sizes of a BERT. Any other architecture is refused."""
    config = read_json(path, dict)
    for key, values in _PLAIN_BERT.items():
        if config.get(key, values[0]) not in values:
            raise UserError(f"{name} has the {key} {config[key]!r}, and --pretrained_encoder takes only a plain BERT")
    fields = BertConfig.__annotations__
    read_json(path, {key + "?" * (key in BertConfig._field_defaults): kind for key, kind in fields.items()})
    return BertConfig(**{key: config[key] for key in fields if config.get(key) is not None})


def read_weights(path: Path, config: BertConfig) -> Dict[str, np.ndarray]:
    """BERT's weights in float32. A safetensors file is the length of a JSON index, that index, and the bytes."""
    try:
        content = np.memmap(str(path), np.uint8, "r").view(np.ndarray)
        size = min(int.from_bytes(content[:8].tobytes(), "little"), _MAX_HEADER_BYTES)
        index = json.loads(content[8 : 8 + size].tobytes())
        stored = {
            re.sub(r"^bert\.", "", key).replace(".gamma", ".weight").replace(".beta", ".bias"): key for key in index
        }
        weights = {}
        for name, shape in shapes(config).items():
            if name not in stored or tuple(index[stored[name]]["shape"]) != shape:
                raise UserError(f"{path} does not fit its {CONFIG}: it lacks, or has another size for, {name}")
            entry = index[stored[name]]
            values = content[8 + size :][slice(*entry["data_offsets"])].view(_TYPES[entry["dtype"]]).reshape(shape)
            is_bfloat = entry["dtype"] == "BF16"  # the upper half of a float32
            weights[name] = (
                (values.astype(np.uint32) << 16).view(np.float32) if is_bfloat else np.asarray(values, np.float32)
            )
        return weights
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is cut off or damaged: delete it, and fetch it again") from None


def _from_hub(name: str) -> Callable[[str], Optional[Path]]:
    with needing_extra("pretrained", "--pretrained_encoder"):
        from huggingface_hub import hf_hub_download

    def download(file: str) -> Optional[Path]:
        try:
            return Path(hf_hub_download(name, file))
        except Exception as error:  # its types differ from release to release
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status == 404 and file != CONFIG:
                return None
            if status in (401, 403, 404):
                raise UserError(f"{name} is no folder, and the Hugging Face Hub gives no model of that name") from None
            cause = " ".join(str(error).split())[:200]
            raise UserError(
                f"could not download {file} of {name} ({cause}). Check the network, or give a folder with its files"
            ) from None

    return download


def find(name: str) -> Dict[str, Path]:
    """The checked files of an encoder, by their names. Only a name that is no folder is looked for on the Hub."""
    folder = Path(os.path.expanduser(name))
    if not (folder.is_dir() or _HUB_NAME.fullmatch(name)) or folder.is_file():
        raise UserError(f"--pretrained_encoder={name} is neither a folder nor a name on the Hugging Face Hub")

    def in_folder(file: str) -> Optional[Path]:
        return folder / file if (folder / file).is_file() else None

    get, files = in_folder if folder.is_dir() else _from_hub(name), {}

    def require(*choices: str, why: str = "") -> Path:
        for file in choices:
            path = get(file)
            if path:
                files[file] = path
                return path
        raise UserError(f"{name} has no {' or '.join(choices)}{why}")

    config = read_config(require(CONFIG), name)
    require(TOKENIZER, PIECES)
    read_weights(require(WEIGHTS, why=". Weights are never read from a pickle: convert them to safetensors"), config)
    casing = get(TOKENIZER_CONFIG) if PIECES in files else None
    return {**files, TOKENIZER_CONFIG: casing} if casing else files
