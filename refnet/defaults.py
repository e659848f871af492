"""The settings of a new experiment: where each comes from when no flag gives it."""

from typing import Any, Mapping

from refnet.settings import Settings, as_flags
from refnet.util import log

# What a new experiment on a user's own conversations takes in place of the published code's defaults.
OWN_DATA_DEFAULTS: Mapping[str, Any] = {"same_start": True, "overlap_feature": True, "avoid_loops": True}
# And one with a pretrained encoder, on any data.
PRETRAINED_DEFAULTS: Mapping[str, Any] = {
    **OWN_DATA_DEFAULTS,
    "hidden_dim": 64,
    "emb_dim": 128,
    "vocab_size": 3000,
    "matching_layer": False,
    "epoch_num": 8,
    "lr": 0.003,
    "lr_half_life": 350,
    "dropout": 0.35,
    "widen_spans": True,
    "rand_unif_init_mag": 0.1,
    "trunc_norm_init_std": 0.05,
    "span_choice": "best_overlap",
    "min_word_probability": 0.3,
}
_MOSTLY = 0.75


def first_settings(inherited: Mapping[str, Any], given: Mapping[str, Any], own_data: bool, turns: bool) -> Settings:
    """Weakest first: the published code's, those that come with the data or a parent, the above, and the given."""
    defaults, reason = dict(OWN_DATA_DEFAULTS if own_data else {}), "your own conversations"
    if given.get("pretrained_encoder"):  # even a model that skips it takes its sizes, so that the two compare
        defaults, reason = {**PRETRAINED_DEFAULTS, "last_turn_alone": turns}, "the pretrained encoder"
    settings = Settings(**{**inherited, **defaults, **given}).replace(**given)
    taken = {name: value for name, value in defaults.items() if name not in given and value == getattr(settings, name)}
    log.info("Defaults: the published code's" + f", but for {reason}: {as_flags(taken)}" * bool(taken))
    return settings


def quoting_as_the_data_does(settings: Settings, quoting: int, answers: int) -> Settings:
    """To quote in place of an unlikely word pays only where most of the right answers quote."""
    if not settings.min_word_probability or quoting >= _MOSTLY * answers:
        return settings
    log.info(f"Only {quoting:,} of {answers:,} responses quote, so --min_word_probability=0")
    return settings.replace(min_word_probability=0)
