"""Typed settings with the paper's defaults, what each means, and the values it may take."""

import math
from typing import Any, Mapping, NamedTuple, Optional, Sequence

from refnet.util import UserError


class Settings(NamedTuple):
    """What an experiment remembers about its model and training."""

    hidden_dim: int = 256
    emb_dim: int = 128
    vocab_size: int = 25000
    matching_layer: bool = True
    multi_hop_span_pre_mode: str = "mlp"
    attention: str = "additive"
    position_bias: bool = False
    overlap_feature: bool = False
    max_bac_enc_steps: int = 300
    max_con_enc_steps: int = 65
    max_dec_steps: int = 65
    max_span_len: int = 45
    same_start: bool = False
    batch_size: int = 16
    epoch_num: int = 20
    max_steps: int = 0
    lr: float = 0.001
    max_grad_norm: float = 2.0
    rand_unif_init_mag: float = 0.02
    trunc_norm_init_std: float = 1e-4
    seed: int = 1


class Search(NamedTuple):
    """How to decode. None stands for the value that suits the width: see `resolved`."""

    beam_size: int = 1
    n_best: int = 1
    actions: str = "both"
    min_dec_steps: Optional[int] = None
    no_repeat_ngram: Optional[int] = None
    word_reward: float = 0.2
    quote_reward: float = 0.6

    def resolved(self) -> "Search":
        """Checks the values and fills in the paper's rule at width 1, or the tuned ones above it."""
        check({name: value for name, value in self._asdict().items() if value is not None})
        if self.n_best > self.beam_size:
            raise UserError(f"--n_best={self.n_best} needs a --beam_size of at least that")
        defaults = _GREEDY if self.beam_size == 1 else _TUNED
        return self._replace(**{name: value for name, value in defaults.items() if getattr(self, name) is None})


_GREEDY: Mapping[str, Any] = {"min_dec_steps": 0, "no_repeat_ngram": 0}
_TUNED: Mapping[str, Any] = {"min_dec_steps": 1, "no_repeat_ngram": 4}

# The settings that decide which variables a checkpoint has.
ARCHITECTURE = Settings._fields[: Settings._fields.index("max_bac_enc_steps")]
ADJUSTABLE = ("epoch_num", "max_steps", "lr", "max_grad_norm")  # what may change when training resumes
LENGTH_LIMITS = ("max_bac_enc_steps", "max_con_enc_steps", "max_dec_steps", "max_span_len")
DECODING = (*LENGTH_LIMITS, "same_start")  # what else changes the responses of given weights


class Option(NamedTuple):
    """One setting's description, type and range."""

    help: str
    type: type = int
    least: float = 1
    below: float = 2**31
    choices: Sequence[str] = ()


_POSITIVE = 1e-30
OPTIONS = {
    "hidden_dim": Option("size of each LSTM's state"),
    "emb_dim": Option("size of a word's embedding"),
    "vocab_size": Option("words in the vocabulary, the four special ones included; 0 takes all", least=0),
    "matching_layer": Option("match the background against the context", bool),
    "multi_hop_span_pre_mode": Option("the hop from a span's start to its end", str, choices=("mlp", "rnn")),
    "attention": Option("the decoder's attention", str, choices=("additive", "luong")),
    "position_bias": Option("give Luong attention a learned bias for each position", bool),
    "overlap_feature": Option("mark the background words that also occur in the context", bool),
    "max_bac_enc_steps": Option("background tokens read; 1200 for mixed-long"),
    "max_con_enc_steps": Option("context tokens read, from its end"),
    "max_dec_steps": Option("response tokens trained on or written"),
    "max_span_len": Option("how far a quote's last token may lie past its first", least=0),
    "same_start": Option("decode from zero attention, as training does and the paper does not", bool),
    "batch_size": Option("examples in a batch, over all workers"),
    "epoch_num": Option("epochs in all; 0 sets no limit", least=0),
    "max_steps": Option("steps in all; given alone, it lifts the limit on epochs", least=0),
    "lr": Option("Adam's learning rate", float, _POSITIVE),
    "max_grad_norm": Option("the norm that gradients are clipped to", float, _POSITIVE),
    "rand_unif_init_mag": Option("range of the LSTM kernels' initial values", float, _POSITIVE),
    "trunc_norm_init_std": Option("spread of the embeddings' and output layers' initial values", float, _POSITIVE),
    "seed": Option("fixes initial weights and the order of the data", least=0),
    "beam_size": Option("hypotheses kept; 1 is the paper's greedy rule"),
    "n_best": Option("responses written for each example, with their scores"),
    "actions": Option("decode with one half of the model alone", str, choices=("both", "quote", "generate")),
    "min_dec_steps": Option("tokens to write before stopping is allowed", least=0),
    "no_repeat_ngram": Option("never write the same run of this many tokens twice; 0 allows it", least=0),
    "word_reward": Option("added to a response's score for each generated word", float, -100, 100),
    "quote_reward": Option("added to a response's score for each quoted token", float, -100, 100),
}


def check(values: Mapping[str, Any], options: Mapping[str, Option] = OPTIONS) -> None:
    """Refuses an unknown setting, or a value outside its range."""
    for name, value in values.items():
        if name not in options:
            raise UserError(f"there is no setting called {name}")
        option = options[name]
        if not isinstance(value, (int, float) if option.type is float else option.type):
            raise UserError(f"--{name} must be of type {option.type.__name__}, not {value!r}")
        if option.choices and value not in option.choices:
            raise UserError(f"--{name} must be one of {', '.join(option.choices)}, not {value!r}")
        if option.type in (int, float) and not (math.isfinite(value) and option.least <= value < option.below):
            least = "above 0" if option.least == _POSITIVE else f"at least {option.least}"
            raise UserError(f"--{name} must be {least} and below {option.below}, not {value}")
    if 0 < values.get("vocab_size", 0) < 5:
        raise UserError("--vocab_size must be 0 or at least 5: it counts the four special tokens")


def updated(settings: Settings, given: Mapping[str, Any]) -> Settings:
    """Applies the values that a user gave. Either of the two totals replaces the whole goal."""
    check(given)
    if given.get("epoch_num") or given.get("max_steps"):
        settings = settings._replace(epoch_num=0, max_steps=0)
    settings = settings._replace(**given)
    if not settings.epoch_num and not settings.max_steps:
        raise UserError("training needs an end: give --epoch_num or --max_steps above 0")
    if settings.position_bias and settings.attention != "luong":
        raise UserError("--position_bias needs --attention=luong")
    return settings


def refuse_changes(settings: Settings, given: Mapping[str, Any], fixed: Sequence[str], owner: str) -> None:
    """Names each fixed setting for which the user gave another value than `owner` has."""
    changes = [
        f"--{name}={given[name]} differs from its {getattr(settings, name)}"
        for name in fixed
        if name in given and given[name] != getattr(settings, name)
    ]
    if changes:
        raise UserError(f"the settings do not fit {owner}: {'; '.join(changes)}")
