"""Raw conversations to a vocabulary and .bin files."""

from refnet.corpus.conversations import DEFAULT_BACKGROUND
from refnet.settings import Flags
from refnet.storage.data_files import locate
from refnet.storage.prepared import prepare


def run(flags: Flags) -> None:
    data, folder = locate(flags.required("data_path"), raw_only=True), flags.required("output_dir")
    prepare(data, folder, flags.background or DEFAULT_BACKGROUND, flags.settings.get("max_bac_enc_steps"))
    print(f"Prepared {folder}")
