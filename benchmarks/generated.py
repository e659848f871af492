"""Generated nonsense with the shape of Holl-E: its layout, its lengths, and words as unevenly common as real ones."""

import json
from pathlib import Path
from typing import Any, Dict, Iterator, Mapping

import numpy as np

HOLL_E = {"train": 34_486, "dev": 4_318, "test": 4_318}  # dev is taken to be as large as test
CONTEXT_TOKENS, RESPONSE_TOKENS = 41, 21  # means
_TURNS_PER_BACKGROUND = 4
_WORDS = np.array([f"w{rank}" + "," * (rank % 11 == 0) for rank in range(60_000)], object)
_CUMULATIVE = np.cumsum(1 / np.arange(1, len(_WORDS) + 1))


def records(count: int, background_tokens: int, seed: int = 0) -> Iterator[Dict[str, Any]]:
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


def write_outputs(folder: Path, count: int) -> Dict[str, Path]:
    """Writes a system's responses and three references for each. Returns the flags that score them."""
    flags = {"data_path": folder / f"output-{count}.jsonl", "multi_ref_path": folder / f"multi-{count}.json"}
    texts = [record["response"] for record in records(count + 3, 30)]
    lines = (
        {"example_id": n, "response": texts[n], "spans": texts[n], "reference": texts[n + 1]} for n in range(count)
    )
    flags["data_path"].write_text("".join(json.dumps(line) + "\n" for line in lines))
    multi = {n: {"responses": texts[n + 1 : n + 4], "spans": texts[n + 1 : n + 4]} for n in range(count)}
    flags["multi_ref_path"].write_text(json.dumps(multi))
    return flags
