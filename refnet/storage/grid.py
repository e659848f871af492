"""The folder that `reproduce` fills: prepared data, an ordinary experiment a run, and the settings that they share."""

from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional

from refnet.corpus.turns import DEFAULT_BACKGROUND
from refnet.data import Dataset
from refnet.pretrained import files as encoder_files
from refnet.settings import MODELS, Flags, Settings
from refnet.storage import prepared
from refnet.storage.data_files import VOCAB, DataFiles, locate, read_manifest
from refnet.storage.experiment import Experiment
from refnet.storage.schedule import last_step
from refnet.util import UserError, digest, read_json, write_json

_RECORD = "reproduce.json"
_GOAL = ("epoch_num", "max_steps")


class Run(NamedTuple):
    """One run."""

    background: str  # empty for data that has only one
    model: str
    seed: int

    @property
    def name(self) -> str:
        return "-".join(filter(None, (self.model, self.background, f"seed{self.seed}")))


def _choices(flags: Flags, several: str, one: str) -> List[Any]:
    """The values of `--models` or `--seeds`, for which `--model` or `--seed` may stand."""
    if one in flags.given and several not in flags.given:
        return [flags.given[one]]
    if one in flags.given:
        raise UserError(f"give --{several} or --{one}, not both")
    try:
        values = [int(value) if one == "seed" else value for value in flags.listed(several)]
        return list(dict.fromkeys(getattr(Settings(**{one: value}), one) for value in values or [""]))
    except (ValueError, UserError):
        allowed = "whole numbers" if one == "seed" else ", ".join(MODELS)
        raise UserError(f"--{several} takes {allowed}, between commas, not {getattr(flags, several)!r}") from None


def _is_moved_encoder(name: str, experiment: Experiment) -> bool:
    """Whether a name other than the one that the experiment records stands for the same files."""
    if experiment.settings.pretrained_encoder in ("", name) or not name:
        return False
    kept, found = experiment.data.encoder_files(), encoder_files.find(name)
    return all(file in kept and digest([path]) == digest([kept[file]]) for file, path in found.items())


class Grid:
    """The runs that a command line asks for. Making it writes nothing."""

    def __init__(self, flags: Flags) -> None:
        self.root, self._flags, self.data = flags.root, flags, locate(flags.required("data_path"))
        self.models, self.seeds = _choices(flags, "models", "model"), _choices(flags, "seeds", "seed")
        asked = flags.listed("background")
        for background in asked:
            self.data.check_background(background)
        if len(asked) > 1 and not self.data.raw:
            raise UserError(f"several --background settings need Holl-E's raw files, and {self.data.path} is prepared")
        self.backgrounds = (asked or [DEFAULT_BACKGROUND]) if self.data.raw and not self.data.is_own() else [""]
        self.runs = [Run(b, model, seed) for b in self.backgrounds for model in self.models for seed in self.seeds]
        self.settings = self._shared_settings()

    def _trained(self) -> List[Experiment]:
        found = (Experiment.open(root) for root in sorted(self.root.glob("*-seed*")) if Experiment.exists(root))
        return [experiment for experiment in found if experiment.steps()]

    def first(self) -> Optional[Experiment]:
        """A trained run that later ones are made like: one with an encoder, if any has."""
        return max(self._trained(), key=lambda experiment: bool(experiment.settings.pretrained_encoder), default=None)

    def _shared_settings(self) -> Dict[str, Any]:
        """Runs that are added later take the settings of those that are there, or the table would mislead."""
        given = {
            name: value for name, value in self._flags.settings_for("train").items() if name not in ("model", "seed")
        }
        trained = self._trained()
        for experiment in trained:
            if _is_moved_encoder(given.get("pretrained_encoder", ""), experiment):
                given["pretrained_encoder"] = experiment.settings.pretrained_encoder
            experiment.refuse_other_settings(given, adjustable=(*_GOAL, "patience"))
            goal = experiment.settings.replace(**{name: given[name] for name in _GOAL if name in given})
            if last_step(experiment._replace(settings=goal)) < experiment.steps()[-1]:
                raise UserError(f"{experiment.root} has been trained for longer than that: choose another --exp_name")
            if self._flags.init_from is None and experiment.origin.init_from:
                raise UserError(
                    f"{experiment.root} was made with --init_from={experiment.origin.init_from}: give it again"
                )
        path = self.root / _RECORD
        earlier = read_json(path, {"settings": dict})["settings"] if path.exists() else {}
        replaced = _GOAL if given.keys() & set(_GOAL) else ()
        return {**{name: earlier[name] for name in earlier if trained and name not in replaced}, **given}

    def save(self) -> None:
        write_json(self.root / _RECORD, {"settings": self.settings})

    def prepared_folder(self, background: str) -> Optional[Path]:
        """Where raw data is prepared for a background setting."""
        return self.root / "-".join(filter(None, ("prepared", background))) if self.data.raw else None

    def is_prepared(self, background: str) -> bool:
        """Whether that has been done. Data that has changed since a run was trained on it is refused."""
        folder = self.prepared_folder(background)
        if folder is None or not (folder / VOCAB).exists():
            return folder is None
        if read_manifest(folder).get("input", {}).get("digest") == prepared.source(self.data).digest:
            return True
        if any(self.root.glob("*-seed*/train/*.index")):
            raise UserError(
                f"{self.data.path} is not the data that {self.root} was made from: choose another --exp_name"
            )
        return False

    def data_for(self, background: str) -> DataFiles:
        """The prepared data of a background setting."""
        folder = self.prepared_folder(background)
        return locate(folder) if folder else self.data

    def training_records(self, background: str) -> int:
        """How many the data has, with those that were left out."""
        data = self.data_for(background)
        counts = read_manifest(data.path).get("train", {}) if data.path.is_dir() else {}
        left_out = sum(len(names) for reason, names in counts.items() if reason.startswith("left out"))
        return len(Dataset(data.split("train"))) + left_out

    def flags(self, mode: str, run: Run, **more: Any) -> Flags:
        """The command line that trains or decodes a run."""
        given = self._flags.given
        if mode == "train":
            passed = ("vocab_path", "init_from", "checkpoint_secs", *(() if self.data.raw else ["background"]))
            own = {name: given[name] for name in passed if name in given}
            own.update(self.settings, data_path=self.data_for(run.background).path, model=run.model, seed=run.seed)
        else:
            own = {
                name: value
                for name, value in self._flags.settings.items()
                if name not in self._flags.settings_for("train")
            }
        return Flags(mode, log_root=self.root, exp_name=run.name, **{**own, **more})
