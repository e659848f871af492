"""Which model a lone checkpoint holds, and whether a checkpoint's variables fit a model."""

from pathlib import Path
from typing import Any, Dict, Mapping, Tuple

from refnet.network import standard
from refnet.settings import MODELS, SETTINGS
from refnet.storage.checkpoints import Weights, of_model
from refnet.util import UserError, abridged, log

Shapes = Mapping[str, Tuple[int, ...]]
READS_AN_ENCODER = "seq2seq/pretrained/words"
_PARTS = ("background_encoder", "generation_decoding", "calculate_switcher", "reference_decoding")
_BIAS = "seq2seq/hybrid_decoder/attention_decoder/{}_attention/b_alpha"


def architecture(weights: Weights, prefix: Path) -> Dict[str, Any]:
    """The settings that a checkpoint's variables reveal."""
    names = {part for name in weights for part in name.split("/")}
    parts = tuple(part in names for part in _PARTS)
    try:
        vocab_size, emb_dim = weights["seq2seq/embedding/embedding"].shape
        (hidden_dim,) = weights["seq2seq/reduce_final_st/bias_reduce_h"].shape
        (model,) = (name for name, own in MODELS.items() if (own.background, own.words, own.copies, own.spans) == parts)
    except (KeyError, ValueError):
        raise UserError(f"{prefix} is not a RefNet checkpoint: it holds another model's variables") from None
    found = {"model": model, "hidden_dim": hidden_dim, "emb_dim": emb_dim, "vocab_size": vocab_size}
    for name, row in SETTINGS.items():
        if row.variable:
            found[name] = (row.choices or (False, True))[-1 if row.variable in names else 0]
    for limit, text in (("max_bac_enc_steps", "background"), ("max_con_enc_steps", "context")):
        if _BIAS.format(text) in weights:
            found[limit] = len(weights[_BIAS.format(text)])
    return found


def fitting(weights: Weights, shapes: Shapes, prefix: Path, warm_start: bool = False) -> Weights:
    """A checkpoint's weights, if they are exactly those of a model with these variables.

    In a `warm_start` either may have variables that the other lacks, and those are named. Format 2 did not
    standardise an encoder's vectors, so it lacks those variables, whose initial values change nothing.
    """
    fresh = [name for name in shapes if name not in weights and not name.startswith(standard.SCOPE)]
    unused = sorted(set(of_model(weights)) - set(shapes))
    misfits = [name for name in shapes if name in weights and weights[name].shape != shapes[name]]
    for names, fault in ((misfits, "has other sizes for"), (fresh, "lacks"), (unused, "also has")):
        if names and (names is misfits or not warm_start):
            raise UserError(f"{prefix} is from another model: it {fault} {abridged(names, 2)}")
    for names, fate in ((fresh, "Starting afresh"), (unused, "Not used of the parent")):
        if names:
            log.info(f"{fate}: {', '.join(names)}")
    return weights
