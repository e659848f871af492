"""A baseline that learns nothing: answer with the background sentence that shares most words with the last turn.

python -m benchmarks.sentence_baseline test_data.json oracle > output.jsonl
"""

import json
import sys
from pathlib import Path
from typing import List, Sequence

from refnet.corpus.conversations import read_turn
from refnet.corpus.records import read_records
from refnet.corpus.spans import is_word
from refnet.corpus.tokens import tokenize


def sentences(tokens: Sequence[str]) -> List[Sequence[str]]:
    ends = [place + 1 for place, token in enumerate(tokens[:-1]) if token in (".", "!", "?")]
    return [tokens[start:end] for start, end in zip([0, *ends], [*ends, len(tokens)])]


def main(path: str, background_setting: str) -> None:
    for number, record in enumerate(read_records(Path(path)), 1):
        turn = read_turn(record, number, background_setting, need_response=True)
        last_turn = set(filter(is_word, tokenize(record.optional_text("query") or record.texts("context")[-1])))
        best = " ".join(max(sentences(tokenize(turn.background)), key=lambda words: len(last_turn.intersection(words))))
        references = {
            "reference": " ".join(tokenize(turn.response or "")),
            "reference_span": " ".join(tokenize(turn.span)),
        }
        print(json.dumps({"example_id": turn.example_id, "response": best, "spans": best, **references}))


if __name__ == "__main__":
    main(*sys.argv[1:])
