"""The one table of settings and flags. The help page, the checks and what each mode accepts all follow from it."""

import math
from pathlib import Path
from typing import Any, Dict, Generic, Iterable, List, Mapping, Optional, Sequence, TypeVar

from refnet.util import UserError

T = TypeVar("T")

# A setting's role. Architecture decides which variables a checkpoint has; data, how much of an example is read.
COMMAND, ARCHITECTURE, DATA, TRAINING, SEARCH = ROLES = ("command", "architecture", "data", "training", "search")
BACKGROUNDS = ("mixed-short", "oracle", "mixed-long")

_TRAIN = "train demo"
_ANSWER = "decode chat"
_MODEL = f"{_TRAIN} eval {_ANSWER}"
_MODES_OF_ROLE = {ARCHITECTURE: _MODEL, DATA: _MODEL, TRAINING: f"{_TRAIN} eval", SEARCH: _ANSWER}
_POSITIVE = 1e-30


class Setting(Generic[T]):
    """A row of the table. As an attribute it gives its default, until an instance has a value of its own."""

    def __init__(
        self,
        default: T,
        role: str,
        help: str,
        modes: str = "",  # those that use it, if not its role's
        least: float = 1,
        below: float = 2**31,
        choices: Sequence[str] = (),
        kind: Optional[type] = None,  # where the default does not show it
        with_beam: Optional[T] = None,  # the default at widths above 1
        adjustable: bool = False,  # whether it may change when training resumes
    ) -> None:
        self.default, self.role, self.help, self.modes = default, role, help, (modes or _MODES_OF_ROLE[role]).split()
        self.least, self.below, self.choices, self.kind = least, below, choices, kind or type(default)
        self.with_beam, self.adjustable = with_beam, adjustable

    def __get__(self, values: Any, _: type) -> T:
        return self.with_beam if self.with_beam is not None and values.beam_size > 1 else self.default

    def checked(self, name: str, value: Any) -> Any:
        """The value, if it has this setting's type and range."""
        if not isinstance(value, (int, float) if self.kind is float else self.kind):
            raise UserError(f"--{name} must be of type {self.kind.__name__}, not {value!r}")
        if self.choices and value not in self.choices:
            raise UserError(f"--{name} must be one of {', '.join(self.choices)}, not {value!r}")
        if self.kind in (int, float) and not (math.isfinite(value) and self.least <= value < self.below):
            least = "above 0" if self.least == _POSITIVE else f"at least {self.least}"
            raise UserError(f"--{name} must be {least} and below {self.below}, not {value}")
        return value


def _path(help: str, modes: str) -> Setting[Optional[Path]]:
    return Setting(None, COMMAND, help, modes, kind=Path)


class Settings:
    """A model, its training and its search. The defaults are the published code's."""

    hidden_dim = Setting(256, ARCHITECTURE, "size of each LSTM's state")
    emb_dim = Setting(128, ARCHITECTURE, "size of a word's embedding")
    vocab_size = Setting(25000, ARCHITECTURE, "words in the vocabulary, with the four special ones; 0 is all", least=0)
    matching_layer = Setting(True, ARCHITECTURE, "match the background against the context")
    multi_hop_span_pre_mode = Setting("mlp", ARCHITECTURE, "the hop to a span's end", choices=("mlp", "rnn"))
    attention = Setting("additive", ARCHITECTURE, "the decoder's attention", choices=("additive", "luong"))
    position_bias = Setting(False, ARCHITECTURE, "give Luong attention a learned bias for each position")
    overlap_feature = Setting(False, ARCHITECTURE, "mark the background words that also occur in the context")

    max_bac_enc_steps = Setting(300, DATA, "background tokens read; 1200 for mixed-long", f"prepare {_MODEL}")
    max_con_enc_steps = Setting(65, DATA, "context tokens read, from its end")
    max_dec_steps = Setting(65, DATA, "response tokens trained on or written")
    max_span_len = Setting(45, DATA, "how far a quote's last token may lie past its first", least=0)

    batch_size = Setting(16, TRAINING, "examples in a batch, over all workers", _MODEL)
    epoch_num = Setting(20, TRAINING, "epochs in all; 0 sets no limit", least=0, adjustable=True)
    max_steps = Setting(0, TRAINING, "steps in all; alone, it lifts the limit on epochs", least=0, adjustable=True)
    lr = Setting(0.001, TRAINING, "Adam's learning rate", least=_POSITIVE, adjustable=True)
    max_grad_norm = Setting(2.0, TRAINING, "the norm that gradients are clipped to", least=_POSITIVE, adjustable=True)
    rand_unif_init_mag = Setting(0.02, TRAINING, "range of the LSTM kernels' initial values", least=_POSITIVE)
    trunc_norm_init_std = Setting(1e-4, TRAINING, "spread of the other small initial values", least=_POSITIVE)
    seed = Setting(1, TRAINING, "fixes initial weights and the order of the data", least=0)

    same_start = Setting(False, SEARCH, "decode from zero attention, as training does and the paper does not", _MODEL)
    beam_size = Setting(1, SEARCH, "hypotheses kept; 1 is the paper's greedy rule")
    n_best = Setting(1, SEARCH, "responses written for each example, with their scores")
    actions = Setting("both", SEARCH, "decode with one half of the model alone", choices=("both", "quote", "generate"))
    min_dec_steps = Setting(0, SEARCH, "tokens to write before stopping is allowed", least=0, with_beam=1)
    no_repeat_ngram = Setting(0, SEARCH, "never write a run of this many tokens twice", least=0, with_beam=4)
    word_reward = Setting(0.2, SEARCH, "added to the score for each generated word", least=-100, below=100)
    quote_reward = Setting(0.6, SEARCH, "added to the score for each quoted token", least=-100, below=100)

    def __init__(self, **values: Any) -> None:
        vars(self).update(checked(values, SETTINGS))

    def values(self, names: Iterable[str]) -> Dict[str, Any]:
        """Some of the settings, by name."""
        return {name: getattr(self, name) for name in names}

    def replace(self, **values: Any) -> "Settings":
        """A copy with other values. Either of the two totals replaces the whole goal."""
        no_goal = {"epoch_num": 0, "max_steps": 0} if values.get("epoch_num") or values.get("max_steps") else {}
        settings = Settings(**{**vars(self), **no_goal, **values})
        if not settings.epoch_num and not settings.max_steps:
            raise UserError("training needs an end: give --epoch_num or --max_steps above 0")
        if 0 < settings.vocab_size < 5:
            raise UserError("--vocab_size must be 0 or at least 5: it counts the four special tokens")
        if settings.position_bias and settings.attention != "luong":
            raise UserError("--position_bias needs --attention=luong")
        if settings.n_best > settings.beam_size:
            raise UserError(f"--n_best={settings.n_best} needs a --beam_size of at least that")
        return settings

    def refuse_changes(self, given: Mapping[str, Any], fixed: Iterable[str], owner: str) -> None:
        """Names each fixed setting for which another value was given than `owner` has."""
        own = self.values(name for name in fixed if name in given)
        changes = [f"--{name}={given[name]} differs from its {own[name]}" for name in own if given[name] != own[name]]
        if changes:
            raise UserError(f"the settings do not fit {owner}: {'; '.join(changes)}")


class Flags:
    """One command line: where it reads and writes, and in `settings` the settings that it gave."""

    log_root = Setting(Path("log"), COMMAND, "the folder of experiments", _MODEL, kind=Path)
    exp_name = Setting("refnet", COMMAND, "the experiment's name", _MODEL)
    data_path = _path("raw or prepared data: a folder, a file or a quoted glob", "prepare train eval decode score")
    vocab_path = _path("the vocabulary of a .bin file, or of a checkpoint in no experiment", f"train eval {_ANSWER}")
    output_dir = _path("where the results go", "prepare decode score")
    background = Setting("", COMMAND, "Holl-E's background setting", "prepare train decode", choices=BACKGROUNDS)
    checkpoint = _path("use this .../model.ckpt-STEP, not the best; also --appoint_test", _ANSWER)
    init_from = _path("fine-tune this experiment folder or checkpoint", "train")
    multi_ref_path = _path("Holl-E's multi_reference_test.json", "decode score")
    background_path = _path("the text file to chat about", "chat")
    checkpoint_secs = Setting(300.0, COMMAND, "seconds between checkpoints within an epoch", "train", least=0)
    validate = Setting(True, COMMAND, "validate after each epoch, rather than leave it to eval", "train")
    single_pass = Setting(True, COMMAND, "score what is there, rather than keep up with a trainer", "eval decode")
    tokenize = Setting(False, COMMAND, "the fields are raw text, not tokens", "score")

    def __init__(self, mode: str, **given: Any) -> None:
        self.mode, self.given = mode, checked(given, TABLE)
        self.settings = {name: value for name, value in self.given.items() if name in SETTINGS}
        vars(self).update(self.given)

    @property
    def root(self) -> Path:
        """The experiment's folder."""
        return self.log_root / self.exp_name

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
        raise UserError(f"there is no setting called {name}")
    return {name: table[name].checked(name, value) for name, value in values.items()}
