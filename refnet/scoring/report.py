"""`report.html`: one self-contained page that shows each response and why the model gave it."""

import json
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence, TextIO

from refnet.data import Example
from refnet.scoring.scorer import TITLES, notes, rows
from refnet.settings import Settings

_TEMPLATE = Path(__file__).with_name("report.html")
_DATA_MARK = "/*DATA*/"


def _json(value: Any) -> str:
    """JSON that is safe inside a script element: without `<`, no text can close it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _thousandths(probability: float) -> int:
    return round(1000 * probability)


class Report:
    """Writes the page as examples arrive. The page's script makes elements only for those on show."""

    def __init__(self, file: TextIO, settings: Settings) -> None:
        self._file, self._settings = file, settings
        self._background: Optional[Sequence[str]] = None
        head, self._tail = _TEMPLATE.read_text(encoding="utf-8").split(_DATA_MARK)
        file.write(head + '{"examples":[')

    def add(self, example: Example, response: Any, scores: Mapping[str, float]) -> None:
        """Adds an example with its `Response`."""
        background = example.background[: self._settings.max_bac_enc_steps]
        entry = {
            "id": example.example_id,
            # Turns of one conversation often share it: null stands for the one before.
            "background": None if background == self._background else " ".join(background),
            "context": " ".join(example.context[-self._settings.max_con_enc_steps :]),
            "reference": None if example.response is None else " ".join(example.response),
            "gold": [example.b_start, example.b_end],
            "quotes": [action for action in response.actions if isinstance(action, list)],
            "tokens": [
                [
                    token.word,
                    token.origin[0],
                    [_thousandths(probability) for probability in token.switch],
                    [[place, _thousandths(weight)] for place, weight in token.attention],
                ]
                for token in response.tokens
            ],
            "scores": {name: scores[name] for name in TITLES if name in scores},
        }
        self._file.write(("" if self._background is None else ",\n") + _json(entry))
        self._background = background

    def finish(self, summary: Mapping[str, Any], how: Mapping[str, Any]) -> None:
        """Ends the page with the whole data set's scores and how they were made."""
        about = " ".join([how["checkpoint"], *(notes(summary) if summary else ())])
        self._file.write(
            f'],"titles":{_json(TITLES)},"rows":{_json(rows(summary))},"about":{_json(about)}}}{self._tail}'
        )
