"""Raw conversations to a vocabulary and .bin files."""

from pathlib import Path
from typing import Optional

from refnet.corpus.turns import DEFAULT_BACKGROUND
from refnet.settings import Flags, Settings
from refnet.storage import prepared
from refnet.storage.data_files import DataFiles, locate
from refnet.storage.experiment import refuse_as_output


def prepare_into(folder: Path, data: DataFiles, background: str = "", limit: Optional[int] = None) -> None:
    """Prepares raw data, if the folder is free or this same job's."""
    data.check_background(background)
    background = background or DEFAULT_BACKGROUND
    refuse_as_output(folder)
    prepared.claim(folder, data, background)
    settings = Settings(max_bac_enc_steps=limit or prepared.default_limit(background))
    prepared.prepare(data, folder, background, settings)


def run(flags: Flags) -> None:
    data, folder = locate(flags.required("data_path"), raw_only=True), flags.required("output_dir")
    prepare_into(folder, data, flags.background, flags.settings.get("max_bac_enc_steps"))
    print(f"Prepared {folder}")
