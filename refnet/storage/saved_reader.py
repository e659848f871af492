"""Finds an encoder that answers alone, with the few settings that apply to it. It stands where a SavedModel does."""

from pathlib import Path
from typing import Any, Dict, Iterable, Mapping, NamedTuple, Union

from refnet.corpus.turns import Reading
from refnet.pretrained import files
from refnet.settings import SETTINGS, Flags, Parts, Settings, checked
from refnet.storage import saved_model
from refnet.storage.experiment import Experiment
from refnet.storage.ownership import Source
from refnet.util import UserError

# It reads only the last turn, which may be longer than RefNet's whole context. Its head declines below 0.5.
_DEFAULTS = {"max_bac_enc_steps": 300, "max_con_enc_steps": 200, "batch_size": 16, "min_confidence": 0.5}
_NO_LIMITS = {"max_dec_steps": 2**30, "max_span_len": 2**30}  # so that nobody is told to raise them


class ReaderSettings(Settings):
    """Those of `--reader`, whose name is `pretrained_encoder`."""

    @property
    def parts(self) -> Parts:
        return Parts(matching=False, words=False, copies=False)

    def values(self, names: Iterable[str]) -> Dict[str, Any]:
        """It leaves out those that are RefNet's alone."""
        return super().values(name for name in names if name in (*_DEFAULTS, "pretrained_encoder"))

    def replace(self, **values: Any) -> "ReaderSettings":
        values = checked(values, SETTINGS)
        idle = [f"--{name}" for name in values if name not in _DEFAULTS and values[name] != getattr(self, name)]
        if idle:
            raise UserError(f"--reader does not use {', '.join(idle)}, which only a trained model has")
        return ReaderSettings(**{**self.given, **values})


class SavedReader(NamedTuple):
    checkpoint: str  # its name
    encoder: Mapping[str, Path]
    experiment: None = None
    reading: Reading = Reading()

    @property
    def source(self) -> Source:
        return Source.of([self.encoder[name] for name in sorted(self.encoder)], self.encoder[files.CONFIG].parent)

    def settings_with(self, given: Mapping[str, Any]) -> Settings:
        own = {"pretrained_encoder": self.checkpoint, "last_turn_alone": True, "answerability": True}
        return ReaderSettings(**own, **_NO_LIMITS, **_DEFAULTS).replace(**given)


Saved = Union[saved_model.SavedModel, SavedReader]


def find(name: str, beside_a_model: bool = False) -> SavedReader:
    """`name` is a folder, or a name on the Hub."""
    if beside_a_model:
        raise UserError("--reader answers alone, so it cannot be given beside an experiment or a checkpoint")
    return SavedReader(name, files.find(name, needs_head=True))


def named_by(flags: Flags) -> Saved:
    """The trained model or the reader that a command line names."""
    named = bool(flags.given.keys() & {"exp_name", "checkpoint", "vocab_path"})
    if flags.reader:
        return find(flags.reader, named or ("log_root" in flags.given and Experiment.exists(flags.root)))
    try:
        return saved_model.named_by(flags)
    except UserError as error:
        if flags.checkpoint or flags.mode == "decode" or Experiment.exists(flags.root):
            raise
        raise UserError(f"{error}. To ask without training, give --reader={files.RECOMMENDED_READER}") from None
