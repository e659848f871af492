"""Which model a checkpoint holds, told from its variables."""

from pathlib import Path
from typing import Any, Dict, Mapping, Tuple

from refnet.settings import MODELS
from refnet.storage.checkpoints import Weights, is_optimisers
from refnet.util import UserError, abridged

_DECODER = "hybrid_decoder/attention_decoder/"


def architecture(weights: Weights, prefix: Path) -> Dict[str, Any]:
    """The settings that a checkpoint's variables reveal."""
    shapes = {name.partition("/")[2]: value.shape for name, value in weights.items()}

    def has(scope: str) -> bool:
        return any(name.startswith(scope) for name in shapes)

    switcher = has(_DECODER + "calculate_switcher")
    parts = (has("background_encoder"), has("generation_decoding"), switcher, has("reference_decoding"))
    try:
        vocab_size, emb_dim = shapes["embedding/embedding"]
        (hidden_dim,) = shapes["reduce_final_st/bias_reduce_h"]
        (model,) = (name for name, own in MODELS.items() if (own.background, own.words, own.copies, own.spans) == parts)
    except (KeyError, ValueError):
        raise UserError(f"{prefix} is not a RefNet checkpoint: it holds another model's variables") from None
    found = {
        "model": model,
        "hidden_dim": hidden_dim,
        "emb_dim": emb_dim,
        "vocab_size": vocab_size,
        "matching_layer": has("matching_layer"),
        "multi_hop_span_pre_mode": "rnn" if has("reference_decoding/gru_cell") else "mlp",
        "attention": "luong" if has(_DECODER + "context_attention/alpha") else "additive",
        "position_bias": has(_DECODER + "context_attention/b_alpha"),
        "overlap_feature": has("embedding/overlap"),
        "answerability": has("answerability"),
    }
    for limit, scope in (("max_bac_enc_steps", "background_attention"), ("max_con_enc_steps", "context_attention")):
        if has(f"{_DECODER}{scope}/b_alpha"):
            (found[limit],) = shapes[f"{_DECODER}{scope}/b_alpha"]
    return found


def has_pretrained_encoder(weights: Weights) -> bool:
    """Whether the model reads the background through one."""
    return "seq2seq/pretrained/words" in weights


def fitting(weights: Weights, shapes: Mapping[str, Tuple[int, ...]], prefix: Path) -> Weights:
    """A checkpoint's weights, if they are exactly those of a model with these variables."""
    misfits = [name for name, shape in shapes.items() if name not in weights or weights[name].shape != shape]
    if misfits:
        raise UserError(f"{prefix} is from another model: it lacks, or has other sizes for, {abridged(misfits, 2)}")
    foreign = sorted(name for name in weights if name not in shapes and not is_optimisers(name))
    if foreign:
        raise UserError(f"{prefix} is from another model: this one has no {abridged(foreign, 2)}")
    return weights
