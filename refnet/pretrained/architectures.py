"""BERT, RoBERTa, XLM-RoBERTa and DistilBERT as one architecture: their sizes and weights, under BERT's names."""

import json
import re
from pathlib import Path
from typing import Any, Dict, Mapping, NamedTuple, Sequence, Tuple

import numpy as np

from refnet.util import UserError, read_json

HEAD = "qa_outputs"  # the layer that scores each piece as an answer's start and as its end
_SUPPORTED: Mapping[str, Sequence[Any]] = {
    "model_type": ["bert", "roberta", "xlm-roberta", "distilbert"],
    "position_embedding_type": ["absolute"],
    "hidden_act": ["gelu", "gelu_new", "gelu_pytorch_tanh", "relu"],
    "is_decoder": [False],
}
_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
}
_RENAMED = {
    r"^(bert|roberta|distilbert)\.": "",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    # The rest are DistilBERT's.
    r"^transformer\.": "encoder.",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
}
_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "F64": "<f8"}
_MAX_HEADER_BYTES = 100_000_000
_QUANTISED = "has quantised weights, which RefNet cannot read: use the model that it was made from"


class Config(NamedTuple):
    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int = 2  # DistilBERT has no embedding for the two texts
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    model_type: str = "bert"
    pad_token_id: int = 1

    @property
    def first_position(self) -> int:
        """The RoBERTas count positions from the one after their padding's id."""
        return self.pad_token_id + 1 if self.model_type.endswith("roberta") else 0

    @property
    def max_pieces(self) -> int:
        return self.max_position_embeddings - self.first_position


def read_config(path: Path, name: str) -> Config:
    """An encoder's sizes. Any other architecture is refused."""
    stored = read_json(path, dict)
    distilled = stored.get("model_type") == "distilbert"
    keys = _DISTILBERT_KEYS if distilled else {}
    for field, supported in _SUPPORTED.items():
        key = keys.get(field, field)
        if stored.get(key, supported[0]) not in supported:
            raise UserError(
                f"{name} has the {key} {stored[key]!r}; RefNet takes a plain BERT, RoBERTa, XLM-RoBERTa or DistilBERT"
            )
    if stored.get("quantization_config"):
        raise UserError(f"{name} {_QUANTISED}")
    fields = Config.__annotations__
    read_json(path, {keys.get(f, f) + "?" * (f in Config._field_defaults): kind for f, kind in fields.items()})
    found = {field: stored.get(keys.get(field, field)) for field in fields}
    config = Config(**{field: value for field, value in found.items() if value is not None})
    return config._replace(type_vocab_size=0) if distilled else config


def shapes(config: Config, with_head: bool) -> Dict[str, Tuple[int, ...]]:
    """Every weight that is used. A dense layer's is [outputs, inputs]."""
    size, inner = config.hidden_size, config.intermediate_size
    rows = {"word": config.vocab_size, "position": config.max_position_embeddings, "token_type": config.type_vocab_size}
    layers: Dict[str, Tuple[int, ...]] = {"embeddings.LayerNorm": (size,), **({HEAD: (2, size)} if with_head else {})}
    for number in range(config.num_hidden_layers):
        one: Dict[str, Tuple[int, ...]] = {
            **{f"attention.{name}": (size, size) for name in ("self.query", "self.key", "self.value", "output.dense")},
            "attention.output.LayerNorm": (size,),
            "intermediate.dense": (inner, size),
            "output.dense": (size, inner),
            "output.LayerNorm": (size,),
        }
        layers.update({f"encoder.layer.{number}.{name}": shape for name, shape in one.items()})
    return {
        **{f"embeddings.{name}_embeddings.weight": (count, size) for name, count in rows.items() if count},
        **{f"{name}.weight": shape for name, shape in layers.items()},
        **{f"{name}.bias": shape[:1] for name, shape in layers.items()},
    }


def _berts_name(name: str) -> str:
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return name


def read_weights(path: Path, config: Config) -> Dict[str, np.ndarray]:
    """The weights in float32. A safetensors file is the length of a JSON index, that index, and the bytes."""
    try:
        content = np.memmap(str(path), np.uint8, "r").view(np.ndarray)
        if content[:20].tobytes().startswith(b"version https://git"):
            raise UserError(f"{path} is only Git LFS's pointer to the weights: run `git lfs pull` in its folder")
        size = min(int.from_bytes(content[:8].tobytes(), "little"), _MAX_HEADER_BYTES)
        index = {_berts_name(key): entry for key, entry in dict(json.loads(content[8 : 8 + size].tobytes())).items()}
        weights = {}
        for name, shape in shapes(config, f"{HEAD}.weight" in index).items():
            entry = index.get(name)
            if entry and entry["dtype"] not in _TYPES:
                raise UserError(f"{path} {_QUANTISED}")
            if not entry or tuple(entry["shape"]) != shape:
                raise UserError(f"{path} does not fit its config.json: it lacks, or has another size for, {name}")
            values = content[8 + size :][slice(*entry["data_offsets"])].view(_TYPES[entry["dtype"]]).reshape(shape)
            is_bfloat = entry["dtype"] == "BF16"  # the upper half of a float32
            weights[name] = (
                (values.astype(np.uint32) << 16).view(np.float32) if is_bfloat else np.asarray(values, np.float32)
            )
        return weights
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is cut off or damaged: delete it, and fetch it again") from None
