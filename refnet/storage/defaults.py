"""The settings of a new experiment: where each comes from when no flag gives it."""

from typing import Any, Dict, Mapping, Optional

from refnet.settings import ARCHITECTURE, DATA, OWN_DATA_DEFAULTS, Flags, Settings, with_role
from refnet.storage.data_files import DataFiles
from refnet.storage.prepared import default_limit
from refnet.storage.saved_model import SavedModel
from refnet.util import log


def _as_flags(values: Mapping[str, Any]) -> str:
    return " ".join(f"--{name}" if value is True else f"--{name}={value}" for name, value in values.items())


def first_settings(flags: Flags, data: DataFiles, parent: Optional[SavedModel]) -> Settings:
    """From the weakest to the strongest: the published code's, the data's, a parent's architecture, the flags."""
    given = flags.settings
    values: Dict[str, Any] = parent.settings.values([*with_role(DATA), "same_start"]) if parent else {}
    limit = data.max_bac_enc_steps or (flags.background and default_limit(flags.background))
    if limit and not (parent and parent.settings.position_bias):  # that bias has the parent's length
        values["max_bac_enc_steps"] = limit
    defaults = dict(OWN_DATA_DEFAULTS if data.is_own() else {})
    if parent:
        parent.refuse_other_architecture(given)
        given = {**given, **parent.settings.values(with_role(ARCHITECTURE))}
    settings = Settings(**{**values, **defaults, **given}).replace(**given)

    taken = {name: value for name, value in defaults.items() if name not in given and name not in settings.skipped}
    but = f", but {_as_flags(taken)} for your own conversations" if taken else ""
    log.info(f"Defaults: the published code's{but}")
    skipped = [
        f"--{name}" for name in flags.settings if flags.settings[name] != settings.skipped.get(name, given[name])
    ]
    if skipped and settings.skipped:
        log.info(f"--model={settings.model} has no part for {', '.join(skipped)}")
    return settings
