"""The folder that `decode` or `score` fills. It appears whole, and never replaces another input's results."""

from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional, Sequence

from refnet.util import UserError, digest, publishing, read_json, write_json

OUTPUT, SCORES, HYPOTHESES, REFERENCES, REPORT = (
    "output.jsonl",
    "scores.json",
    "hypotheses.txt",
    "references.txt",
    "report.html",
)
_INPUT = "input.json"


@contextmanager
def results_folder(
    folder: Path, inputs: Sequence[Path], names: Sequence[str], variant: Optional[str] = None
) -> Iterator[Path]:
    """Yields the place to write `names`, which move into `folder` when the block succeeds.

    `variant` tells apart two readings of one input. Results may be replaced by those of the same
    files, edited or not, or of a copy of them.
    """
    ours = {"files": [str(path.resolve()) for path in inputs], "digest": digest(inputs)}
    if (folder / _INPUT).exists():
        theirs = read_json(folder / _INPUT)
        if theirs.get("variant") != variant or all(theirs.get(key) != value for key, value in ours.items()):
            raise UserError(
                f"{folder} holds the results for other input (see its {_INPUT}): choose another --output_dir"
            )
    else:
        for name in names:
            if (folder / name).exists():
                raise UserError(f"{folder / name} is not ours to replace: choose another --output_dir")
    with publishing(folder, [*names, _INPUT]) as staging:
        write_json(staging / _INPUT, {**ours, "variant": variant})
        yield staging
