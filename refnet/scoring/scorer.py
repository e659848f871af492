"""Scores over a data set, against one reference an example or several."""

from collections import defaultdict
from pathlib import Path
from typing import Any, Callable, Dict, List, Mapping, NamedTuple, Optional, Sequence

from refnet.corpus.records import Record, read_records
from refnet.corpus.tokens import tokenize
from refnet.scoring.metrics import Tokens, bleu, bleu_counts, response_scores, span_scores
from refnet.util import UserError

# In the order of the columns that `table` prints.
TITLES = {
    "f1": "F1",
    "exact_match": "EM",
    "bleu": "BLEU",
    "rouge_1": "ROUGE-1",
    "rouge_2": "ROUGE-2",
    "rouge_l": "ROUGE-L",
}
MULTI = "multi_ref_"
FOUND_SPANS_NOTE = "F1 and EM are against spans found by search, not given ones."


class References(NamedTuple):
    responses: Sequence[Tokens]
    spans: Sequence[Tokens]


class MultiReferences:
    """Holl-E's `multi_reference_test.json`, by example id."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_id: Dict[str, References] = {}
        for whole in read_records(path):
            for example_id, value in whole.value.items():
                record = Record(value, f"{path}, id {example_id[:40]}")
                # A repeated reference cannot change the best score.
                responses, spans = ([tokenize(text) for text in set(record.texts(key))] for key in References._fields)
                if not responses:
                    raise UserError(f"{record.where}: `responses` is empty")
                self._by_id[example_id] = References(responses, spans or [[]])

    def require(self, example_id: str) -> References:
        """An example's references, which must be there."""
        if example_id not in self._by_id:
            raise UserError(f"{self._path} has no references for the example {example_id[:100]!r}")
        return self._by_id[example_id]


def multi_references(path: Optional[Path]) -> Optional[MultiReferences]:
    """The file's references, if one was named."""
    return MultiReferences(path) if path else None


def _best(
    score: Callable[[Tokens, Tokens], Dict[str, float]], ours: Tokens, theirs: Sequence[Tokens]
) -> Dict[str, float]:
    each = [score(ours, reference) for reference in theirs]
    return {name: max(scores[name] for scores in each) for name in each[0]}


class Scorer:
    """Takes responses one at a time and keeps only running sums."""

    def __init__(self, multi: Optional[MultiReferences] = None) -> None:
        self._multi = multi
        self._sums: Dict[str, float] = defaultdict(float)
        self._counts: Dict[str, int] = defaultdict(int)
        self._bleu_counts = bleu_counts([], [])
        self._found_spans = 0

    def add(
        self,
        example_id: str,
        response: Tokens,
        spans: Tokens,
        reference: Optional[Tokens],
        reference_span: Tokens,
        span_found: bool,
    ) -> Dict[str, float]:
        """Counts one response and returns its own scores. One that quotes nothing has no span scores."""
        self._found_spans += span_found
        against = {}
        if reference is not None:
            against[""] = References([reference], [reference_span])
            self._bleu_counts = [a + b for a, b in zip(self._bleu_counts, bleu_counts(response, reference))]
        if self._multi:
            against[MULTI] = self._multi.require(example_id)
        own = {}
        for prefix, references in against.items():
            scores = _best(response_scores, response, references.responses)
            if spans:
                scores.update(_best(span_scores, spans, references.spans))
            own.update({prefix + name: value for name, value in scores.items()})
        for name, value in own.items():
            self._sums[name] += value
            self._counts[name] += 1
        return {name: round(value, 2) for name, value in own.items()}

    def scores(self) -> Dict[str, Any]:
        """The scores so far; none if no example had a reference."""
        scores: Dict[str, Any] = {}
        for prefix in ("", MULTI):
            if self._counts[prefix + "bleu"]:
                names: List[str] = [prefix + name for name in TITLES]
                scores.update({name: round(self._sums[name] / max(self._counts[name], 1), 2) for name in names})
                scores.setdefault("span_num", self._counts[prefix + "f1"])
        if "bleu" in scores:
            scores["bleu"] = round(bleu(self._bleu_counts), 2)
        if self._found_spans:
            scores["found_spans"] = self._found_spans
        return scores


def score_file(path: Path, multi: Optional[MultiReferences], raw_text: bool) -> Dict[str, Any]:
    """Scores any system's `output.jsonl`."""

    def split(text: str) -> List[str]:
        return tokenize(text) if raw_text else text.split()

    scorer = Scorer(multi)
    count = 0
    for record in read_records(path):
        reference = record.optional_text("reference") if multi else record.text("reference")
        scorer.add(
            record.text("example_id") if multi else "",
            split(record.text("response")),
            split(" ".join(record.texts("spans")) if record.get("spans") else ""),
            None if reference is None else split(reference),
            split(record.optional_text("reference_span") or ""),
            record.get("span_found") is True,
        )
        count += 1
    if not count:
        raise UserError(f"{path} has no records")
    return {**scorer.scores(), "examples": count}


def rows(scores: Mapping[str, Any]) -> Dict[str, List[float]]:
    """The scores in the order of TITLES, for each kind of reference that there was."""
    kinds = {"single reference": "", "multi-reference": MULTI}
    return {
        kind: [scores[prefix + name] for name in TITLES] for kind, prefix in kinds.items() if prefix + "bleu" in scores
    }


def table(scores: Mapping[str, Any]) -> str:
    """The scores as a row of a results table, and a second one for multiple references."""
    lines = [" " * 16 + "".join(f"{title:>9}" for title in TITLES.values())]
    lines += [f"{label:<16}" + "".join(f"{value:9.2f}" for value in values) for label, values in rows(scores).items()]
    lines.append(
        f"{scores['span_num']:,} of {scores['examples']:,} responses quote a span; F1 and EM count only those."
    )
    if scores.get("found_spans"):
        lines.append(FOUND_SPANS_NOTE)
    return "\n".join(lines)
