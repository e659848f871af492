"""A prepared folder: the splits as `.bin` files, a vocabulary, and a count of what happened."""

import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Counter, Dict, Iterator, Mapping, Optional, Sequence, Tuple

from refnet.corpus.held_out import divided
from refnet.corpus.layouts import holl_e, read_turns
from refnet.corpus.tally import Tally
from refnet.corpus.tokens import own_tokens
from refnet.corpus.turns import Reading, Turn
from refnet.corpus.vocabulary import write_vocab
from refnet.data import Dataset, record_of, write_examples
from refnet.progress import Progress
from refnet.settings import Settings
from refnet.storage.data_files import FORMAT, MANIFEST, SPLITS, VOCAB, WHOLE, DataFiles, raw_files_in, read_manifest
from refnet.storage.ownership import Source, refuse_unless_free
from refnet.util import UserError, digest, log, publishing, write_json

_FILES = (VOCAB, *(f"{split}.bin" for split in SPLITS), MANIFEST)


def default_limit(background_setting: str) -> int:
    """The paper's background length for a Holl-E setting."""
    return holl_e.MIXED_LONG_STEPS if background_setting == "mixed-long" else Settings.max_bac_enc_steps


def source(data: DataFiles) -> Source:
    """What tells this data from other data."""
    return Source.of([path for split in sorted(data.files) for path in data.files[split]], data.path)


def _shares_a_turn(folder: Path, data: DataFiles, background_setting: str) -> bool:
    """Format 1 does not record its input, so that is known by a context and its response."""
    stored = {(*e.context, *(e.response or ())) for e in Dataset(list(folder.glob("train.bin")), most=1000)}
    turns = read_turns(data.split("train"), Reading(background_setting))
    return not stored or any(tuple(own_tokens(" ".join([*t.context, t.response or ""]))) in stored for t in turns)


def claim(folder: Path, data: DataFiles, background_setting: str) -> None:
    """Refuses a folder in which preparing this data would replace what it did not make."""
    manifest, advice = read_manifest(folder), "choose another --output_dir"
    if not manifest:
        return refuse_unless_free(folder, [*_FILES, "chunked"])
    if manifest.get("background") != background_setting:
        raise UserError(f"{folder} was prepared with --background={manifest.get('background')}: {advice}")
    if not (
        source(data).is_in(manifest["input"])
        if "input" in manifest
        else _shares_a_turn(folder, data, background_setting)
    ):
        raise UserError(f"{folder} was prepared from other data (see its {MANIFEST}): {advice}")
    written = manifest.get("written")
    present = [name for name in _FILES[:-1] if (folder / name).exists() and (folder / name).stat().st_size]
    return refuse_unless_free(
        folder, [name for name in present if written and written.get(name) != digest([folder / name])]
    )


def _turns(data: DataFiles, background_setting: str, tallies: Mapping[str, Tally]) -> Iterator[Tuple[str, Turn]]:
    """Each turn with its split."""
    if WHOLE in data.files:
        yield from divided(data.files[WHOLE], Reading(background_setting, True, tallies["train"].passed_over))
        return
    data.split("train")
    for split in SPLITS:
        if split in data.files:
            reading = Reading(background_setting, split != "test", tallies[split].passed_over)
            yield from ((split, turn) for turn in read_turns(data.files[split], reading))
        else:
            log.warning(f"{data.path} has no {split}.jsonl or {split}.json, so there is no {split} split.")


def prepare(data: DataFiles, folder: Path, background_setting: str, settings: Settings) -> Tally:
    """Writes the folder, which has its vocabulary only once it is whole. Returns the training split's tally."""
    tallies = {split: Tally(split, settings, training=split == "train") for split in SPLITS}
    words: Counter[str] = Counter()
    with publishing(folder, _FILES) as staging:
        with ExitStack() as stack, Progress("Reading", None, "example") as progress:
            files: Dict[str, Any] = {}
            for split, turn in _turns(data, background_setting, tallies):
                example = tallies[split].raw(turn)
                progress.advance()
                if example:
                    if split not in files:
                        files[split] = stack.enter_context((staging / f"{split}.bin").open("wb"))
                    files[split].write(record_of(example))
                    if split == "train":
                        words.update(chain(example.background, example.response or (), example.context))
        counts = {split: tallies[split].report() for split in SPLITS if split in files or split == "train"}
        _require_examples(tallies["train"], data)
        write_vocab(staging / VOCAB, words)
        beside = [path for path in chain(*data.files.values()) if path.parent.resolve() == folder.resolve()]
        manifest = {
            "format": FORMAT,
            "background": background_setting,
            "max_bac_enc_steps": settings.max_bac_enc_steps,
            "input": source(data)._asdict(),
            "raw_files": {path.name: digest([path]) for path in [*beside, *raw_files_in(folder)] if beside},
            "written": {name: digest([staging / name]) for name in _FILES if (staging / name).exists()},
        }
        write_json(staging / MANIFEST, {**manifest, **counts})
    log.info(f"The training split has {len(words):,} different words.")
    return tallies["train"]


def _require_examples(train: Tally, data: DataFiles) -> None:
    if train.kept == train.unanswerable:
        raise UserError(f"{data.split('train')[0]} has no example with a response that can be trained on")
    train.refuse_unspaced()


def copy_files(files: Sequence[Path], target: Path) -> None:
    """Joins files into one, which appears whole or not at all."""
    with publishing(target.parent, [target.name]) as staging, (staging / target.name).open("wb") as joined:
        for path in files:
            with path.open("rb") as part:
                shutil.copyfileobj(part, joined)


def _prepared_limit(files: Sequence[Path]) -> int:
    return int(read_manifest(files[0].parent).get("max_bac_enc_steps") or 0)


def copy_prepared(data: DataFiles, folder: Path, settings: Settings) -> Tally:
    """Copies the splits, so a bad record stops the run now and not hours later. Returns the training split's tally."""
    train = Tally("train", settings, training=True)
    train.prepared_limit = _prepared_limit(data.split("train"))
    with publishing(folder, ["train.bin"]) as staging:
        write_examples(staging / "train.bin", train.stored(Dataset(data.split("train"))))
    train.report()
    _require_examples(train, data)
    for split in SPLITS[1:]:
        if sum(1 for _ in Dataset(data.files.get(split, []))):
            copy_files(data.files[split], folder / f"{split}.bin")
    return train


@contextmanager
def as_dataset(files: Sequence[Path], reading: Optional[Reading], tally: Tally) -> Iterator[Dataset]:
    """Examples to answer, in a temporary file, from raw text if there is a `reading`. Any bad record is met here."""
    if reading:
        reading = reading._replace(passed_over=tally.passed_over)
    else:
        tally.prepared_limit = _prepared_limit(files)
    examples = filter(None, map(tally.raw, read_turns(files, reading))) if reading else tally.stored(Dataset(files))
    with tempfile.TemporaryDirectory() as scratch:
        if not write_examples(Path(scratch, "examples.bin"), examples):
            raise UserError(f"{files[0]} has no examples")
        yield Dataset([Path(scratch, "examples.bin")])
