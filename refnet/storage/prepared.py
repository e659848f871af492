"""Raw text to a prepared folder: the splits as `.bin` files, a vocabulary, and a count of what happened."""

import hashlib
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any, Callable, Counter, Dict, Iterable, Iterator, List, Optional, Sequence

from refnet.corpus.conversations import MIXED_LONG_STEPS, Turn, convert, read_turns
from refnet.corpus.tokens import fold
from refnet.corpus.vocabulary import write_vocab
from refnet.data import Dataset, Example, write_examples
from refnet.progress import Progress
from refnet.settings import Settings
from refnet.storage.data_files import FORMAT, MANIFEST, SPLITS, VOCAB, WHOLE, DataFiles
from refnet.util import UserError, abridged, digest, log, publishing, write_json

HELD_OUT_SHARE = 0.1  # of one file's documents, for validation and again for test


class Tally:
    """What became of one split's examples."""

    def __init__(self) -> None:
        self.kept = 0
        self.notes: Dict[str, int] = Counter()
        self.named: Dict[str, List[str]] = defaultdict(list)

    def leave_out(self, name: str, reason: str) -> None:
        self.named[f"left out, {reason}"].append(name)

    def report(self, name: str) -> Dict[str, Any]:
        """Logs the counts, and returns them with every name."""
        log.info("%s: %s examples", name, f"{self.kept:,}")
        for note, count in self.notes.items():
            log.info("  %s %s", f"{count:,}", note)
        for reason, names in self.named.items():
            log.warning("  %s %s: %s", f"{len(names):,}", reason, abridged(names))
        return {"examples": self.kept, **self.notes, **self.named}


def default_limit(background_setting: str) -> int:
    """The paper's background length for a Holl-E setting."""
    return MIXED_LONG_STEPS if background_setting == "mixed-long" else Settings().max_bac_enc_steps


def examples_from(
    turns: Iterable[Turn], limit: int, tally: Tally, training: bool = False, published_records: bool = False
) -> Iterator[Example]:
    """Converts turns. Only training examples are ever left out, or scores would not compare.

    With `published_records`, Holl-E's examples have the published features and no others.
    """
    with Progress("Reading", None, "example") as progress:
        for turn in turns:
            example, shortened, span_problem = convert(turn, limit, training)
            progress.advance()
            name = f"{turn.example_id} ({turn.where})"
            flaw = (example.training_flaw() or span_problem) if training else None
            if flaw:
                tally.leave_out(name, flaw)
                continue
            if span_problem:
                tally.named[f"kept without a span label, {span_problem}"].append(name)
            if example.response is None:
                tally.notes["without a `response`, so not scored"] += 1
            if not example.background:
                tally.named["with an empty background"].append(name)
            if shortened:
                tally.notes[f"shortened to the {limit} background tokens that best match the context"] += 1
            if example.span_found:
                tally.notes["given a span by search" if example.span else "with no run worth quoting"] += 1
            tally.kept += 1
            yield example._replace(source="") if published_records and turn.holl_e else example


def _document(turn: Turn) -> bytes:
    return hashlib.sha256("".join(fold(turn.background).split()).encode("utf-8")).digest()


def _divide(turns: Callable[[], Iterator[Turn]]) -> Dict[str, Iterator[Turn]]:
    """Splits by document, in an order that depends on the documents' text alone."""
    documents = [_document(turn) for turn in turns()]
    distinct = sorted(set(documents))
    if len(distinct) < len(SPLITS):
        log.warning("With fewer than three different backgrounds, nothing is held out for validation or test.")
        return {"train": turns()}
    held = max(1, round(HELD_OUT_SHARE * len(distinct)))

    def part(chosen: List[bytes]) -> Iterator[Turn]:
        wanted = set(chosen)
        return (turn for turn, document in zip(turns(), documents) if document in wanted)

    return {"train": part(distinct[2 * held :]), "val": part(distinct[held : 2 * held]), "test": part(distinct[:held])}


def prepare(data: DataFiles, output_dir: Path, background_setting: str, limit: Optional[int] = None) -> None:
    """Writes the prepared folder. It has its vocabulary only once it is whole."""
    limit = limit or default_limit(background_setting)
    if WHOLE in data.files:
        splits = _divide(lambda: read_turns(data.files[WHOLE], background_setting, need_response=True))
    elif "train" not in data.files:
        raise UserError(f"{data.path} has no train split")
    else:
        splits = {
            name: read_turns(data.files[name], background_setting, name != "test")
            for name in SPLITS
            if name in data.files
        }
        for name in sorted(set(SPLITS) - set(splits)):
            log.warning("%s has no %s.jsonl or %s.json, so there is no %s split.", data.path, name, name, name)

    words: Counter[str] = Counter()

    def counted(examples: Iterator[Example]) -> Iterator[Example]:
        for example in examples:
            words.update([*example.background, *(example.response or ()), *example.context])
            yield example

    with publishing(output_dir, [VOCAB, *(f"{name}.bin" for name in SPLITS), MANIFEST]) as staging:
        manifest: Dict[str, Any] = {"format": FORMAT, "background": background_setting, "max_bac_enc_steps": limit}
        beside = [
            path for paths in data.files.values() for path in paths if path.parent.resolve() == output_dir.resolve()
        ]
        manifest["raw_files"] = {path.name: digest([path]) for path in beside}
        for name in splits:
            tally = Tally()
            examples = examples_from(splits[name], limit, tally, training=name == "train", published_records=True)
            write_examples(staging / f"{name}.bin", counted(examples) if name == "train" else examples)
            manifest[name] = tally.report(name)
            if not words:
                raise UserError(f"{data.path} has no example that can be trained on")
        write_vocab(staging / VOCAB, words)
        write_json(staging / MANIFEST, manifest)
    log.info("The training split has %s different words.", f"{len(words):,}")


def copy_files(files: Sequence[Path], target: Path) -> None:
    """Joins files into one."""
    with publishing(target.parent, [target.name]) as staging, (staging / target.name).open("wb") as joined:
        for path in files:
            with path.open("rb") as part:
                shutil.copyfileobj(part, joined)


def copy_prepared(data: DataFiles, folder: Path, limit: int) -> None:
    """Copies the splits. Every record is read, so that a bad one stops the run now and not hours later."""
    tally = Tally()

    def trainable(dataset: Dataset) -> Iterator[Example]:
        for example in dataset:
            flaw = example.training_flaw()
            if flaw:
                tally.leave_out(example.example_id, flaw)
                continue
            if len(example.background) > limit:
                tally.notes[f"cut to their first {limit} background tokens (--max_bac_enc_steps)"] += 1
            yield example

    with publishing(folder, ["train.bin"]) as staging:
        tally.kept = write_examples(staging / "train.bin", trainable(Dataset(data.split("train"))))
    tally.report("train")
    if not tally.kept:
        raise UserError(f"{data.path} has no example that can be trained on")
    for name in SPLITS[1:]:
        if Dataset(data.files.get(name, [])).verify():
            copy_files(data.files[name], folder / f"{name}.bin")
