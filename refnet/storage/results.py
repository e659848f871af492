"""The folder that `decode`, `score` or `compare` fills. It appears whole, and replaces only the same job's results."""

from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Optional, Sequence

from refnet.storage.ownership import SOURCE_SHAPE, Source, refuse_unless_free
from refnet.util import UserError, digest, is_within, publishing, read_json, write_json

OUTPUT, SCORES, REPORT = "output.jsonl", "scores.json", "report.html"
HYPOTHESES, REFERENCES = "hypotheses.txt", "references.txt"
_RECORD = "input.json"
_SHAPE = {**SOURCE_SHAPE, "variant?": str, "model?": SOURCE_SHAPE, "mode?": str}


class Job(NamedTuple):
    mode: str
    input: Source
    variant: Optional[str] = None  # tells apart two readings of one input
    model: Optional[Source] = None

    def has_read(self, record: Mapping[str, Any]) -> bool:
        """Whether a folder's record is of this job's input. A table may gain and lose runs."""
        if self.mode == "compare":
            return bool(set(record["files"]) & set(self.input.files))
        return self.mode == "reproduce" or (record.get("variant") == self.variant and self.input.is_in(record))


def _is_by(model: Source, folder: Path, record: Mapping[str, Any]) -> bool:
    home = Path(model.files[0])
    if is_within(folder, home / "decode"):
        return True
    if record.get("model"):
        return model.is_in(record["model"])
    # Format 1 names the model only in the scores.
    scores = read_json(folder / SCORES, {"checkpoint?": str}) if (folder / SCORES).exists() else {}
    return is_within(Path(scores.get("checkpoint", "/")), home)


def claim(folder: Path, job: Job, names: Sequence[str]) -> None:
    """Refuses a folder in which the job would replace what it did not make."""
    if not (folder / _RECORD).exists():
        return refuse_unless_free(folder, names)
    try:
        record = read_json(folder / _RECORD, _SHAPE)
    except UserError:
        return refuse_unless_free(folder, [_RECORD])
    if record.get("mode", job.mode) != job.mode or not job.has_read(record):
        raise UserError(f"{folder} holds the results for other input (see its {_RECORD}): choose another --output_dir")
    if job.model and not _is_by(job.model, folder, record):
        raise UserError(f"{folder} holds another model's results, or an unknown one's: choose another --output_dir")
    return None


@contextmanager
def results_folder(folder: Path, job: Job, names: Sequence[str]) -> Iterator[Path]:
    """Yields the place to write `names`, which move into `folder` when the block succeeds."""
    claim(folder, job, names)
    with publishing(folder, [*names, _RECORD]) as staging:
        write_json(staging / _RECORD, _record(job))
        yield staging


@lru_cache(maxsize=None)
def _code() -> str:
    """A fingerprint of RefNet's own source, which people edit between runs."""
    files = sorted(Path(__file__).parent.parent.rglob("*"))
    return digest(path for path in files if path.suffix in (".py", ".html", ".js", ".css", ".csv") and path.is_file())


def _record(job: Job) -> Mapping[str, Any]:
    model = job.model and job.model._asdict()
    return {**job.input._asdict(), "variant": job.variant, "model": model, "mode": job.mode, "code": _code()}


def is_done(folder: Path, job: Job, name: str = OUTPUT) -> bool:
    """Whether the folder has the results of this very input, checkpoint and source code."""
    if not (folder / name).exists() or not (folder / _RECORD).exists():
        return False
    record = read_json(folder / _RECORD, _SHAPE)
    by_other = record.get("model") and job.model and record["model"]["digest"] != job.model.digest
    made_from = record["digest"], record.get("variant"), record.get("code")
    return made_from == (job.input.digest, job.variant, _code()) and not by_other
