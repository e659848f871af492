"""The one table of settings and flags. The help page, the checks and what each mode accepts all follow from it."""

import math
import re
from difflib import get_close_matches
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Dict, Generic, Iterable, List, Mapping, NamedTuple, Optional, Sequence, Set, TypeVar

from refnet.util import UserError, log

T = TypeVar("T")

# A setting's role. Architecture decides which variables a checkpoint has; data, how much of an example is read.
COMMAND, ARCHITECTURE, DATA, TRAINING, SEARCH = ROLES = ("command", "architecture", "data", "training", "search")
BACKGROUNDS = ("mixed-short", "oracle", "mixed-long")

_TRAIN, _ANSWER = "train reproduce demo", "decode chat serve"
_MODEL = f"{_TRAIN} eval {_ANSWER}"
_MODES_OF_ROLE = {ARCHITECTURE: _MODEL, DATA: _MODEL, TRAINING: _TRAIN, SEARCH: f"{_ANSWER} reproduce demo"}
MODEL_MODES = _MODEL.split()
_POSITIVE = 1e-30


class Parts(NamedTuple):
    """What a model has. Each reads the context."""

    background: bool = True  # it reads the background
    matching: bool = True  # it may match that against the context
    words: bool = True  # it has a decoder, which predicts words
    copies: bool = True  # that copies words too
    spans: bool = True  # it quotes


# RefNet, and our versions of the paper's baselines.
MODELS = {
    "refnet": Parts(),
    "gttp": Parts(matching=False, spans=False),
    "s2sa": Parts(matching=False, copies=False, spans=False),
    "s2s": Parts(background=False, matching=False, copies=False, spans=False),
    "bidaf": Parts(words=False, copies=False),
}


# For each part, the settings that a model without it skips, and the values that say so.
_WITHOUT_PART: Mapping[str, Mapping[str, Any]] = {
    "background": {"overlap_feature": False, "pretrained_encoder": "", "last_turn_alone": False, "coverage": False},
    "matching": {"matching_layer": False},
    "words": {
        "attention": "additive",
        "position_bias": False,
        "coverage": False,
        "same_start": False,
        "avoid_loops": False,
    },
    "spans": {
        "widen_spans": False,
        "multi_hop_span_pre_mode": "mlp",
        "span_choice": "likeliest",
        "min_word_probability": 0.0,
    },
}


def idle_at(beam_size: int) -> Set[str]:
    """The search settings that do nothing at a width."""
    return {"word_reward", "quote_reward"} if beam_size == 1 else {"span_choice"}


class Setting(Generic[T]):
    """A row of the table. As an attribute it gives its default, until an instance has a value of its own."""

    def __init__(
        self,
        default: T,
        role: str,
        help: str,
        modes: str = "",  # those that use it, if not its role's
        least: float = 1,
        most: float = 2**31 - 1,
        choices: Sequence[str] = (),
        kind: Optional[type] = None,  # where the default does not show it
        with_beam: Optional[T] = None,  # the default at widths above 1
        adjustable: bool = False,  # whether it may change when training resumes
        variable: str = "",  # a scope or variable that a checkpoint has only if this is on, or is the last choice
    ) -> None:
        self.default, self.role, self.help, self.modes = default, role, help, (modes or _MODES_OF_ROLE[role]).split()
        self.least, self.most, self.choices = least, most, choices
        self.kind: Any = kind or type(default)
        self.with_beam, self.adjustable, self.variable = with_beam, adjustable, variable

    def __get__(self, values: Any, _: type) -> T:
        return self.with_beam if self.with_beam is not None and values.beam_size > 1 else self.default

    def checked(self, name: str, value: Any) -> Any:
        """The value, if it has this setting's type and range."""
        is_truth = self.kind is bool and type(value).__name__ in ("bool", "bool_")
        if is_truth or isinstance(value, {int: Integral, float: Real}.get(self.kind, ())):
            value = self.kind(value)  # NumPy's numbers too
        if not isinstance(value, self.kind):
            raise UserError(f"--{name} must be of type {self.kind.__name__}, not {value!r}")
        if self.choices and value not in self.choices:
            raise UserError(f"--{name} must be one of {', '.join(self.choices)}, not {value!r}")
        if self.kind in (int, float) and not (math.isfinite(value) and self.least <= value <= self.most):
            least = "above 0" if self.least == _POSITIVE else f"at least {self.least}"
            raise UserError(f"--{name} must be {least} and at most {self.most}, not {value}")
        return value


def _path(help: str, modes: str) -> Setting[Optional[Path]]:
    return Setting(None, COMMAND, help, modes, kind=Path)


class Settings:
    """A model, its training and its search. The defaults are the published code's."""

    model = Setting("refnet", ARCHITECTURE, "RefNet, or a baseline", choices=list(MODELS))
    hidden_dim = Setting(256, ARCHITECTURE, "size of each LSTM's state")
    emb_dim = Setting(128, ARCHITECTURE, "size of a word's embedding")
    vocab_size = Setting(25000, ARCHITECTURE, "words in the vocabulary, with the four special ones; 0 is all", least=0)
    matching_layer = Setting(True, ARCHITECTURE, "match the background against the context", variable="matching_layer")
    multi_hop_span_pre_mode = Setting(
        "mlp", ARCHITECTURE, "a span's 2nd hop", choices=("mlp", "rnn"), variable="gru_cell"
    )
    attention = Setting(
        "additive", ARCHITECTURE, "the decoder's attention", choices=("additive", "luong"), variable="alpha"
    )
    position_bias = Setting(False, ARCHITECTURE, "give Luong attention a bias for each position", variable="b_alpha")
    overlap_feature = Setting(False, ARCHITECTURE, "mark background words that the context has too", variable="overlap")
    coverage = Setting(False, ARCHITECTURE, "penalise attention that goes back to where it has been", variable="w_c")
    pretrained_encoder = Setting("", ARCHITECTURE, "read with this encoder: a Hub name or a folder")
    last_turn_alone = Setting(False, ARCHITECTURE, "show that encoder the last turn, not all the context")
    answerability = Setting(
        False, ARCHITECTURE, "learn to decline; on if the data shows when", variable="answerability"
    )

    max_bac_enc_steps = Setting(300, DATA, "background tokens read; 1200 for mixed-long", f"prepare {_MODEL}")
    max_con_enc_steps = Setting(65, DATA, "context tokens read, from its end")
    max_dec_steps = Setting(65, DATA, "response tokens trained on or written")
    max_span_len = Setting(45, DATA, "how far a quote's last token may lie past its first", least=0)

    batch_size = Setting(16, TRAINING, "examples in a batch, over all workers", _MODEL)
    epoch_num = Setting(20, TRAINING, "epochs in all; 0 sets no limit", least=0, adjustable=True)
    max_steps = Setting(0, TRAINING, "steps in all; alone, it lifts the limit on epochs", least=0, adjustable=True)
    patience = Setting(0, TRAINING, "end after this many epochs without a better score", least=0, adjustable=True)
    lr = Setting(0.001, TRAINING, "Adam's learning rate", least=_POSITIVE, adjustable=True)
    lr_half_life = Setting(0, TRAINING, "steps in which the rate halves, down to a tenth; 0 keeps it", least=0)
    dropout = Setting(0.0, TRAINING, "share of the encoders' features dropped in training", least=0, most=0.9)
    widen_spans = Setting(False, TRAINING, "also learn what a response paraphrases, and the other references")
    max_grad_norm = Setting(2.0, TRAINING, "the norm that gradients are clipped to", least=_POSITIVE, adjustable=True)
    rand_unif_init_mag = Setting(0.02, TRAINING, "range of the LSTM kernels' initial values", least=_POSITIVE)
    trunc_norm_init_std = Setting(1e-4, TRAINING, "spread of the other small initial values", least=_POSITIVE)
    seed = Setting(1, TRAINING, "fixes initial weights and the order of the data", least=0)

    same_start = Setting(False, SEARCH, "decode from zero attention, as training does and the paper does not", _MODEL)
    avoid_loops = Setting(False, SEARCH, "keep greedy search from saying the same again", _MODEL)
    span_choice = Setting("likeliest", SEARCH, "greedy search's span", _MODEL, choices=("likeliest", "best_overlap"))
    min_word_probability = Setting(0.0, SEARCH, "quote or stop rather than write a less likely word", _MODEL, 0, 1)
    min_confidence = Setting(0.0, SEARCH, "decline below this; validation chooses one where it can", least=0, most=1)
    beam_size = Setting(1, SEARCH, "hypotheses kept; 1 is the paper's greedy rule")
    n_best = Setting(1, SEARCH, "responses written for each example, with their scores")
    actions = Setting("both", SEARCH, "decode with one half of the model alone", choices=("both", "quote", "generate"))
    min_dec_steps = Setting(0, SEARCH, "tokens to write before stopping is allowed", least=0, with_beam=1)
    no_repeat_ngram = Setting(0, SEARCH, "never write a run of this many tokens twice", least=0, with_beam=4)
    word_reward = Setting(0.2, SEARCH, "added to the score for each generated word", least=-100, most=100)
    quote_reward = Setting(0.6, SEARCH, "added to the score for each quoted token", least=-100, most=100)

    def __init__(self, **values: Any) -> None:
        self.given = checked(values, SETTINGS)
        vars(self).update(self.given)
        vars(self).update(self.skipped)

    @property
    def parts(self) -> Parts:
        return MODELS[self.model]

    @property
    def learns_usage(self) -> bool:
        """Whether it also learns which words of the background a response takes, which helps its pointers."""
        return bool(self.pretrained_encoder) and self.parts.spans

    @property
    def skipped(self) -> Dict[str, Any]:
        """The settings that this model has no part for, with the values that say so."""
        lacking = (values for part, values in _WITHOUT_PART.items() if not getattr(self.parts, part))
        return {name: value for values in lacking for name, value in values.items()}

    def values(self, names: Iterable[str]) -> Dict[str, Any]:
        """Some of the settings, by name."""
        return {name: getattr(self, name) for name in names}

    def replace(self, **values: Any) -> "Settings":
        """A copy with other values. Either of the two totals replaces the whole goal."""
        no_goal = {"epoch_num": 0, "max_steps": 0} if values.get("epoch_num") or values.get("max_steps") else {}
        settings = Settings(**{**self.given, **no_goal, **values})
        if not settings.epoch_num and not settings.max_steps:
            raise UserError("training needs an end: give --epoch_num or --max_steps above 0")
        if 0 < settings.vocab_size < 5:
            raise UserError("--vocab_size must be 0 or at least 5: it counts the four special tokens")
        if settings.position_bias and settings.attention != "luong":
            raise UserError("--position_bias needs --attention=luong")
        if settings.coverage and settings.attention != "additive":
            raise UserError("--coverage needs --attention=additive: Luong's scores have no place for it")
        if settings.last_turn_alone and not settings.pretrained_encoder:
            raise UserError("--last_turn_alone needs --pretrained_encoder")
        if settings.n_best > settings.beam_size:
            raise UserError(f"--n_best={settings.n_best} needs a --beam_size of at least that")
        for name in values.keys() & idle_at(settings.beam_size):
            needed = "a --beam_size above 1" if settings.beam_size == 1 else "--beam_size=1"
            raise UserError(f"--{name} changes no response at this width: it needs {needed}")
        if (settings.actions, False) in (("quote", settings.parts.spans), ("generate", settings.parts.words)):
            raise UserError(f"--model={settings.model} has no part for --actions={settings.actions}")
        return settings

    def say_what_is_skipped(self, given: Mapping[str, Any]) -> None:
        """Names the given settings that this model has no part for."""
        skipped = [f"--{name}" for name, off in self.skipped.items() if given.get(name, off) != off]
        if skipped:
            log.warning(f"--model={self.model} has no part for {', '.join(skipped)}")

    def refuse_changes(self, given: Mapping[str, Any], fixed: Iterable[str], owner: str) -> None:
        """Names each fixed setting for which another value was given than `owner` has."""
        own = self.values(name for name in fixed if name in given and name not in self.skipped)
        shown = {name: "(none)" if value == "" else value for name, value in own.items()}
        changes = [f"--{name}={given[name]} differs from its {shown[name]}" for name in own if given[name] != own[name]]
        if changes:
            raise UserError(f"the settings do not fit {owner}: {'; '.join(changes)}")


class Flags:
    """One command line: where it reads and writes, and in `settings` the settings that it gave."""

    log_root = Setting(Path("log"), COMMAND, "the folder of experiments", _MODEL, kind=Path)
    exp_name = Setting("refnet", COMMAND, "the experiment's name", _MODEL)
    data_path = _path("a folder, a file or a quoted glob, raw or prepared", "prepare train eval decode score reproduce")
    vocab_path = _path("the vocabulary of a .bin file or a lone checkpoint", f"train reproduce eval {_ANSWER}")
    output_dir = _path("where the results go", "prepare decode score compare")
    background = Setting("", COMMAND, f"Holl-E's setting: {', '.join(BACKGROUNDS)}", "prepare train decode reproduce")
    checkpoint = _path("use this .../model.ckpt-STEP, not the best; also --appoint_test", _ANSWER)
    reader = Setting("", COMMAND, "answer with this question-answering encoder alone: a Hub name or a folder", _ANSWER)
    init_from = _path("fine-tune this experiment folder or checkpoint", "train reproduce")
    multi_ref_path = _path("a file of several references for each example", "decode score compare reproduce")
    background_path = _path("the text file to chat about", "chat")
    checkpoint_secs = Setting(300.0, COMMAND, "seconds between checkpoints in an epoch", "train reproduce", least=0)
    validate = Setting(True, COMMAND, "validate after each epoch, rather than leave it to eval", "train")
    single_pass = Setting(True, COMMAND, "score what is there, rather than keep up with a trainer", "eval decode")
    tokenize = Setting(False, COMMAND, "the fields are raw text, not tokens", "score compare")
    runs = Setting("", COMMAND, "the systems, as PATH or NAME=PATH between commas; a glob gives seeds", "compare")
    models = Setting("refnet", COMMAND, "the models to train, between commas", "reproduce")
    seeds = Setting("1", COMMAND, "the seeds to train each with, between commas", "reproduce")
    host = Setting("127.0.0.1", COMMAND, "the address to listen on", "serve")
    public_host = Setting("", COMMAND, "a name under which a reverse proxy shows the server", "serve")
    port = Setting(8000, COMMAND, "the port to listen on; 0 takes a free one", "serve", least=0, most=65535)

    def __init__(self, mode: str, **given: Any) -> None:
        self.mode, self.given = mode, checked(given, TABLE)
        self.settings = {name: value for name, value in self.given.items() if name in SETTINGS}
        vars(self).update(self.given)
        for background in self.listed("background") if mode == "reproduce" else [self.background]:
            if background not in ("", *BACKGROUNDS):
                raise UserError(f"--background must be one of {', '.join(BACKGROUNDS)}, not {background!r}")

    def listed(self, name: str) -> List[str]:
        """The distinct values that a flag has between commas."""
        return list(dict.fromkeys(filter(None, map(str.strip, getattr(self, name).split(",")))))

    @property
    def root(self) -> Path:
        """The experiment's folder."""
        return self.log_root / self.exp_name

    def settings_for(self, mode: str) -> Dict[str, Any]:
        """Those of the settings that another mode uses."""
        return {name: value for name, value in self.settings.items() if mode in SETTINGS[name].modes}

    def required(self, name: str) -> Any:
        """A flag that this mode cannot do without."""
        if name not in self.given:
            raise UserError(f"--mode={self.mode} needs --{name}")
        return self.given[name]


SETTINGS = {name: row for name, row in vars(Settings).items() if isinstance(row, Setting)}
TABLE = {**{name: row for name, row in vars(Flags).items() if isinstance(row, Setting)}, **SETTINGS}
RECORDED = [name for name, row in SETTINGS.items() if "train" in row.modes]  # what an experiment remembers
ADJUSTABLE = [name for name, row in SETTINGS.items() if row.adjustable]


def with_role(*roles: str) -> List[str]:
    """The names of the settings that have any of these roles."""
    return [name for name, row in TABLE.items() if row.role in roles]


def checked(values: Mapping[str, Any], table: Mapping[str, Setting[Any]]) -> Dict[str, Any]:
    """The values, if the table has each and allows it."""
    for name in values.keys() - table.keys():
        close = "".join(f". Did you mean {other}?" for other in get_close_matches(name, table, 1))
        raise UserError(f"there is no setting called {name}{close}")
    return {name: table[name].checked(name, value) for name, value in values.items()}


def with_keywords(message: str) -> str:
    """A message for a caller in Python, who writes `beam_size` where a command line has `--beam_size`."""
    return re.sub(rf"(?<![\w/-])--({'|'.join([*SETTINGS, 'checkpoint', 'vocab_path', 'reader'])})\b", r"\1", message)


def as_flags(values: Mapping[str, Any]) -> str:
    """Settings as they would be typed."""
    flags = (f"--{'no' * (not v)}{name}" if isinstance(v, bool) else f"--{name}={v}" for name, v in values.items())
    return " ".join(flags)
