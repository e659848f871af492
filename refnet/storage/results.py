"""The folder that `decode`, `score` or `compare` fills. It appears whole, and replaces only the same job's results."""

import shutil
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Optional, Sequence

from refnet.scoring.references import MultiReferences
from refnet.storage.ownership import SOURCE_SHAPE, Source, refuse_if_edited, refuse_unless_free
from refnet.util import UserError, digest, is_within, log, publishing, read_json, write_json

OUTPUT, SCORES, REPORT = "output.jsonl", "scores.json", "report.html"
HYPOTHESES, REFERENCES = "hypotheses.txt", "references.txt"
_RECORD = "input.json"
_SOURCES = {"model?": SOURCE_SHAPE, "references?": SOURCE_SHAPE}
_SHAPE = {**SOURCE_SHAPE, **_SOURCES, "variant?": str, "mode?": str, "written?": dict}


class Job(NamedTuple):
    mode: str
    input: Source
    variant: Optional[str] = None  # tells apart two readings of one input
    model: Optional[Source] = None
    references: Optional[Source] = None  # the file of `--multi_ref_path`

    def against(self, multi: Optional[MultiReferences]) -> "Job":
        """This job, scored against these references."""
        return self._replace(references=Source.of([multi.path]) if multi else None)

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
    return refuse_if_edited(folder, names, record["written"]) if record.get("written") else None


def _stored(folder: Path) -> Mapping[str, Any]:
    return dict(read_json(folder / _RECORD, _SHAPE)) if (folder / _RECORD).exists() else {}


def earlier_references(folder: Path, job: Job) -> Optional[Path]:
    """The file of references that the folder was scored against, if that and the input are as they were."""
    record = _stored(folder)
    if not record.get("references") or record["digest"] != job.input.digest:
        return None
    for path in map(Path, record["references"]["files"]):
        if path.is_file() and digest([path]) == record["references"]["digest"]:
            log.info(f"Scoring against {path} again, as the results in {folder} were")
            return path
    return None


def _keep_what_would_be_lost(folder: Path, job: Job, names: Sequence[str], written: Mapping[str, str]) -> None:
    """Copies scores against other references, and files whose record is too old to show that they are unedited."""
    record, paths = _stored(folder), [folder / name for name in names if (folder / name).exists()]
    same = not record.get("references") or (job.references and job.references.is_in(record["references"]))
    if not (record.get("written") and same) and any(written.get(path.name) != digest([path]) for path in paths):
        place = folder / f"earlier-{digest(paths)[:8]}"
        with publishing(place, [path.name for path in paths]) as staging:
            for path in paths:
                shutil.copyfile(path, staging / path.name)
        log.warning(f"The earlier results may hold scores or edits that these do not, so they are kept in {place}")


@contextmanager
def results_folder(folder: Path, job: Job, names: Sequence[str]) -> Iterator[Path]:
    """Yields the place to write `names`, which move into `folder` when the block succeeds."""
    claim(folder, job, names)
    with publishing(folder, [*names, _RECORD]) as staging:
        yield staging
        claim(folder, job, names)  # a file may have been edited meanwhile
        written = {name: digest([staging / name]) for name in names if (staging / name).exists()}
        _keep_what_would_be_lost(folder, job, names, written)
        write_json(staging / _RECORD, {**_record(job), "written": written})


@lru_cache(maxsize=None)
def _code() -> str:
    """A fingerprint of RefNet's own source, which people edit between runs."""
    files = sorted(Path(__file__).parent.parent.rglob("*"))
    return digest(path for path in files if path.suffix in (".py", ".html", ".js", ".css", ".csv") and path.is_file())


def _record(job: Job) -> Mapping[str, Any]:
    sources = {"model": job.model and job.model._asdict(), "references": job.references and job.references._asdict()}
    return {**job.input._asdict(), "variant": job.variant, **sources, "mode": job.mode, "code": _code()}


def is_done(folder: Path, job: Job, name: str = OUTPUT) -> bool:
    """Whether the folder has the unedited results of this very input, checkpoint and source code."""
    record = _stored(folder)
    if not (folder / name).exists() or (record.get("written") or {}).get(name) != digest([folder / name]):
        return False
    by_other = record.get("model") and job.model and record["model"]["digest"] != job.model.digest
    made_from = record["digest"], record.get("variant"), record.get("code")
    return made_from == (job.input.digest, job.variant, _code()) and not by_other
