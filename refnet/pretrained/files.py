"""An encoder's files, from a folder or from the Hugging Face Hub. Weights are read from safetensors alone."""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Callable, Dict, Mapping, Optional

from refnet.pretrained.architectures import HEAD, read_config, read_weights
from refnet.util import UserError, log, needing_extra

CONFIG, WEIGHTS = "config.json", "model.safetensors"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
PIECES, BYTE_PIECES, MERGES = "vocab.txt", "vocab.json", "merges.txt"
AS_WRITTEN = "as_written"  # an empty file beside an experiment's copy. Those of format 2 lack it
RECOMMENDED_READER = "deepset/roberta-base-squad2"
_SHARDS = "model.safetensors.index.json"
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


def find(name: str, needs_head: bool = False) -> Dict[str, Path]:
    """The checked files of an encoder, by their names. The network is asked only if no folder or cache has them."""
    gather = partial(_gather, name, needs_head)
    folder = Path(os.path.expanduser(name))
    if folder.is_dir():
        return gather(lambda file: folder / file if (folder / file).is_file() else None)
    if folder.exists():
        raise UserError(f"{name} is a file; give the folder that holds the encoder's files")
    if not _HUB_NAME.fullmatch(name):
        raise UserError(f"the encoder's folder {name} does not exist")
    with needing_extra("pretrained", "a pretrained encoder"):
        from huggingface_hub import hf_hub_download
    with suppress(_Missing):
        return gather(partial(_cached, partial(hf_hub_download, name)))
    log.info("Looking for %s on the Hugging Face Hub, since no folder or cache has it", name)
    return gather(partial(_downloaded, partial(hf_hub_download, name), name))


def has_head(files: Mapping[str, Path]) -> bool:
    """Whether the encoder can answer alone. All its weights are checked on the way."""
    return f"{HEAD}.weight" in read_weights(files[WEIGHTS], read_config(files[CONFIG], str(files[CONFIG])))


class _Missing(UserError):
    """A file that the encoder needs is not there."""


def _gather(name: str, needs_head: bool, get: Callable[[str], Optional[Path]]) -> Dict[str, Path]:
    files: Dict[str, Path] = {}

    def has(file: str) -> bool:
        path = get(file)
        files.update({file: path} if path else {})
        return bool(path)

    if not has(CONFIG):
        raise _Missing(f"{name} has no {CONFIG}")
    read_config(files[CONFIG], name)  # before the large download
    if not has(TOKENIZER):
        if not (has(PIECES) or (has(BYTE_PIECES) and has(MERGES))):
            raise _Missing(f"{name} has no {TOKENIZER}, no {PIECES}, and no {BYTE_PIECES} with {MERGES}")
        has(TOKENIZER_CONFIG)
    if not has(WEIGHTS):
        if has(_SHARDS):
            raise _Missing(f"{name} has its weights in several shards: save them as one {WEIGHTS}")
        raise _Missing(f"{name} has no {WEIGHTS}. Weights are never read from a pickle: convert them to safetensors")
    if not has_head(files) and needs_head:
        raise UserError(
            f"{name} has no answer head, so it cannot answer alone. "
            f"Choose an encoder that was tuned for question answering, such as {RECOMMENDED_READER}"
        )
    return files


def _cached(download: Callable[..., str], file: str) -> Optional[Path]:
    with suppress(OSError, ValueError):
        return Path(download(file, local_files_only=True))
    return None


def _downloaded(download: Callable[..., str], name: str, file: str) -> Optional[Path]:
    """The library shows the download's progress."""
    try:
        return Path(download(file))
    except Exception as error:  # its types differ from release to release, and some wrap the Hub's answer in another
        responses = (getattr(each, "response", None) for each in (error, error.__cause__))
        response = next((each for each in responses if each is not None), None)
        status, code = getattr(response, "status_code", None), getattr(response, "headers", {}).get("X-Error-Code")
        if code == "GatedRepo":
            raise UserError(
                f"{name} is a gated repository: accept its terms at https://huggingface.co/{name}, and set HF_TOKEN"
            ) from None
        if code == "EntryNotFound" or (status == 404 and file != CONFIG):
            return None
        if status in (401, 403, 404):
            raise UserError(f"{name} is no folder, and the Hugging Face Hub gives no model of that name") from None
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"{name} is no folder, and its {file} could not be downloaded ({cause}). "
            "Check the network, or give a folder with its files"
        ) from None
