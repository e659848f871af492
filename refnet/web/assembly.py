"""A page put together from its markup, styles and scripts."""

import base64
import hashlib
import json
from pathlib import Path
from string import Template
from typing import Any, List, Mapping, NamedTuple, Optional, Sequence

_DATA_MARK = "/*DATA*/"


class Frame(NamedTuple):
    """What stands around a page's JSON."""

    head: str
    tail: str


def script_json(value: Any) -> str:
    """JSON that is safe inside a script element: without `<`, no text can close it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def shown_scores(scores: Mapping[str, float], names: Sequence[str]) -> List[Optional[float]]:
    """An example's own scores, to the two decimals that a page shows."""
    return [round(scores[name], 2) if name in scores else None for name in names]


def _read(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in names)


def _hash(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def frame(name: str, title: str, scripts: Sequence[str] = (), connects: bool = False) -> Frame:
    """The page `name`, with the scripts that its own needs. Only one that `connects` may call its server."""
    style = _read("look.css", f"{name}.css")
    script = '"use strict";\n' + _read("elements.js", "marks.js", *scripts, f"{name}.js")
    policy = [
        "default-src 'none'",
        f"script-src {_hash(script)}",
        f"style-src {_hash(style)}",
        "img-src data:",  # the empty icon, without which a browser asks for one
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",  # so no string can ever be parsed as markup
        *["connect-src 'self'"] * connects,
    ]
    parts = {"policy": "; ".join(policy), "style": style, "body": _read(f"{name}.html"), "script": script}
    return Frame(*Template(_read("frame.html")).substitute(parts, title=title).split(_DATA_MARK))
