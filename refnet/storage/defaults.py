"""The settings of a new experiment: where each comes from when no flag gives it."""

from typing import Any, Dict, Optional

from refnet.settings import (
    ARCHITECTURE,
    DATA,
    OWN_DATA_DEFAULTS,
    PRETRAINED_DEFAULTS,
    Flags,
    Settings,
    as_flags,
    with_role,
)
from refnet.storage.data_files import DataFiles
from refnet.storage.prepared import default_limit
from refnet.storage.saved_model import SavedModel
from refnet.util import log


def first_settings(flags: Flags, data: DataFiles, parent: Optional[SavedModel]) -> Settings:
    """Weakest first: the published code's, the data's, the encoder's, a parent's, the flags."""
    given = flags.settings
    values: Dict[str, Any] = parent.settings.values([*with_role(DATA), "same_start"]) if parent else {}
    limit = data.max_bac_enc_steps or (flags.background and default_limit(flags.background))
    if limit and not (parent and parent.settings.position_bias):  # that bias has the parent's length
        values["max_bac_enc_steps"] = limit
    if parent:
        parent.refuse_other_architecture(given)
        parent.say_what_is_assumed(given)
        given = {**given, **parent.settings.values(with_role(ARCHITECTURE))}
    defaults, reason = dict(OWN_DATA_DEFAULTS if data.is_own() else {}), "your own conversations"
    if given.get("pretrained_encoder"):  # even a model that skips it takes its sizes, so that the two compare
        defaults, reason = {**PRETRAINED_DEFAULTS, "last_turn_alone": data.has_turns()}, "the pretrained encoder"
    settings = Settings(**{**values, **defaults, **given}).replace(**given)

    taken = {name: value for name, value in defaults.items() if name not in given and value == getattr(settings, name)}
    log.info("Defaults: the published code's" + f", but for {reason}: {as_flags(taken)}" * bool(taken))
    settings.say_what_is_skipped(flags.settings)
    return settings
