"""Generated nonsense with the shape of Holl-E: its layout, its lengths, and words as unevenly common as real ones."""

import json
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, Sequence

import numpy as np

from refnet.corpus.invented import as_lines, corpus

Record = Dict[str, Any]
HOLL_E = {"train": 34_486, "dev": 4_318, "test": 4_318}  # dev is taken to be as large as test
CONTEXT_TOKENS, RESPONSE_TOKENS = 41, 21  # means
_TURNS_PER_BACKGROUND = 4
_WORDS = np.array([f"w{rank}" + "," * (rank % 11 == 0) for rank in range(60_000)], object)
_CUMULATIVE = np.cumsum(1 / np.arange(1, len(_WORDS) + 1))


def records(count: int, background_tokens: int, seed: int = 0) -> Iterator[Record]:
    """Raw records whose mixed-short background has up to this many tokens."""
    rng = np.random.RandomState(seed)

    def words(low: float, high: float) -> Any:
        length = max(1, int(0.88 * rng.uniform(low, high)))  # the commas make up the rest
        return _WORDS[np.searchsorted(_CUMULATIVE, rng.uniform(0, _CUMULATIVE[-1], length))]

    for number in range(count):
        if number % _TURNS_PER_BACKGROUND == 0:
            background = words(0.9 * background_tokens, background_tokens)
        length = min(len(background), 3 + int(rng.exponential(RESPONSE_TOKENS / 2)))
        start = rng.randint(len(background) - length + 1)
        span = " ".join(background[start : start + length])
        yield {
            "example_id": f"generated-{seed}-{number}",
            "mixed": " ".join(background),
            "context": " ".join(words(0.5 * CONTEXT_TOKENS, 1.5 * CONTEXT_TOKENS)),
            "response": " ".join([*words(2, 8), span, *words(1, 4)]),
            "span": span,
        }


def write_raw(folder: Path, counts: Mapping[str, int], background_tokens: int) -> Path:
    """Writes a file for each split, under Holl-E's names."""
    folder.mkdir()
    for seed, (split, count) in enumerate(counts.items()):
        with (folder / f"{split}_data.json").open("w", encoding="utf-8") as file:
            for number, record in enumerate(records(count, background_tokens, seed)):
                file.write(("," if number else "[") + json.dumps(record))
            file.write("]")
    return folder


def _as_own(talk: Sequence[Record]) -> List[Record]:
    return [{"background": r["mixed"], "context": [r["context"]], "response": r["response"]} for r in talk]


def _as_chat(talk: Sequence[Record]) -> List[Record]:
    said = [("system", talk[0]["mixed"])]
    said += [(role, r[key]) for r in talk for role, key in (("user", "context"), ("assistant", "response"))]
    return [{"messages": [{"role": role, "content": text} for role, text in said]}]


def _as_quac(talk: Sequence[Record]) -> List[Record]:
    answers = [{"text": r["span"], "answer_start": r["mixed"].index(r["span"])} for r in talk]
    qas = [{"question": r["context"], "answers": [a] * 3, "orig_answer": a} for r, a in zip(talk, answers)]
    return [{"paragraphs": [{"context": talk[0]["mixed"], "qas": qas}]}]


LAYOUTS = {"ours": _as_own, "chat logs": _as_chat, "QuAC": _as_quac}


def write_layout(path: Path, layout: str, count: int) -> Path:
    """Writes one file of that many turns."""
    turns = list(records(count, 256))
    talks = (turns[first : first + _TURNS_PER_BACKGROUND] for first in range(0, count, _TURNS_PER_BACKGROUND))
    values = [value for talk in talks for value in LAYOUTS[layout](talk)]
    path.write_text(json.dumps({"data": values}) if layout == "QuAC" else as_lines(values))
    return path


def towns(count: int, per_background: int) -> List[Record]:
    """The demo's turns, each with several towns in its background: English, for an encoder that has word pieces."""
    turns = corpus({"bench": count + per_background})["bench"]
    backgrounds = list(dict.fromkeys(turn["background"] for turn in turns))
    return [
        {**turn, "background": " ".join([*backgrounds[-per_background:][1:], turn["background"]])}
        for turn in turns[:count]
    ]


def write_outputs(folder: Path, count: int, systems: int = 1) -> Dict[str, Path]:
    """Writes some systems' responses, and three references for each example. Returns the first and the references."""
    texts = [record["response"] for record in records(count + systems + 3, 30)]
    for system in range(systems):
        ours = texts[system + 3 :]
        lines = [{"example_id": n, "response": ours[n], "spans": ours[n], "reference": texts[n]} for n in range(count)]
        (folder / f"output-{count}-{system}.jsonl").write_text(as_lines(lines))
    multi = {n: {"responses": texts[n : n + 3], "spans": texts[n : n + 3]} for n in range(count)}
    (folder / f"multi-{count}.json").write_text(json.dumps(multi))
    return {"data_path": folder / f"output-{count}-0.jsonl", "multi_ref_path": folder / f"multi-{count}.json"}
