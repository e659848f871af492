"""Scores over a data set. Each is a function of sums over the examples, so a resample needs only other sums."""

from array import array
from typing import Any, Callable, Counter, Dict, List, Mapping, Optional, Sequence

import numpy as np

from refnet.corpus.tokens import own_tokens
from refnet.corpus.turns import CANNOT_ANSWER
from refnet.scoring.lines import Line
from refnet.scoring.metrics import Tokens, answer_f1, bleu, bleu_counts, response_scores, span_scores
from refnet.scoring.references import MultiReferences, References, distinct
from refnet.util import counted

# In the order of the columns that are printed.
TITLES = {
    "f1": "F1",
    "f1_all": "F1 (all)",
    "exact_match": "EM",
    "bleu": "BLEU",
    "rouge_1": "ROUGE-1",
    "rouge_2": "ROUGE-2",
    "rouge_l": "ROUGE-L",
}
MULTI = "multi_ref_"
ANSWER_F1 = "answer_f1"
NAMES = [*TITLES, *(MULTI + name for name in TITLES), ANSWER_F1]
_COLUMNS = 2 * len(NAMES) + len(bleu_counts([], []))


def title(name: str) -> str:
    """What a score is called in print."""
    if name.startswith(MULTI):
        return "multi-ref " + title(name[len(MULTI) :]).replace("BLEU", "sentence BLEU")
    return TITLES.get(name, "Answer F1")


def _best(
    score: Callable[[Tokens, Tokens], Dict[str, float]], ours: Tokens, theirs: Sequence[Tokens]
) -> Dict[str, float]:
    each = [score(ours, reference) for reference in theirs]
    return {name: max(scores[name] for scores in each) for name in each[0]} if each else {}


def _against(line: Line, references: References) -> Dict[str, float]:
    """The paper's F1 and EM leave out a response that quotes nothing, and `f1_all` counts it as 0."""
    scores = _best(response_scores, line.response, references.responses)
    if references.spans:
        scores.update(_best(span_scores, line.spans, references.spans) if line.spans else {})
        scores["f1_all"] = scores.get("f1", 0.0)
    return scores


def answer_score(line: Line) -> Optional[float]:
    """QuAC's F1 for one turn, if it has a reference. Where there is no answer, only declining is right."""
    if line.reference_answerable is False:
        return 100.0 * (not line.answerable)
    texts = [text for text in line.references if text != CANNOT_ANSWER] or [line.reference_text]
    return answer_f1(line.text, texts) if line.references or line.reference_text else None


def scores_of(sums: np.ndarray) -> np.ndarray:
    """The scores [..., NAMES] that sums [..., columns] of `Scorer.statistics` give; NaN where nothing counts."""
    totals, counts, ngrams = np.split(sums, [len(NAMES), 2 * len(NAMES)], -1)
    scores = totals / np.where(counts > 0, counts, np.nan)
    column = NAMES.index("bleu")
    scores[..., column] = np.where(counts[..., column] > 0, np.apply_along_axis(bleu, -1, ngrams), np.nan)
    return scores


class Scorer:
    """Takes responses one at a time."""

    def __init__(self, multi: Optional[MultiReferences] = None) -> None:
        self._multi = multi
        self._statistics = array("d")
        self._counts: Counter[str] = Counter()

    def _several(self, line: Line, one: References) -> Optional[References]:
        if self._multi:
            return self._multi.require(line.example_id)
        if not line.references:
            return None
        others = distinct([text for text in line.references if text != CANNOT_ANSWER], own_tokens)
        responses = [*one.responses, *(tokens for tokens in others if tokens not in one.responses)]
        return References(responses, [*one.spans, *distinct(line.reference_spans, str.split)])

    def add(self, line: Line) -> Dict[str, float]:
        """Counts one response and returns its own scores."""
        own: Dict[str, float] = {}
        several = None
        if line.reference_answerable is not False:
            one = References([line.reference] * bool(line.reference), [line.reference_span] * bool(line.reference_span))
            own, several = _against(line, one), self._several(line, one)
            own.update({MULTI + name: value for name, value in (_against(line, several) if several else own).items()})
        answer = answer_score(line)
        own.update({} if answer is None else {ANSWER_F1: answer})
        ngrams = bleu_counts(line.response, line.reference) if "bleu" in own else bleu_counts([], [])
        self._statistics.extend([*(own.get(name, 0) for name in NAMES), *(name in own for name in NAMES), *ngrams])
        facts = {
            "responses": True,
            "examples": own,
            "quoting": line.spans,
            "several": several,
            "listed": line.references,
            "found_spans": line.span_found and "f1_all" in own,
            "unanswerable": line.reference_answerable is False,
            "declined": not line.answerable,
            "rightly_declined": not line.answerable and line.reference_answerable is False,
        }
        self._counts.update(name for name, true in facts.items() if true)
        shown = _shown(bool(several), bool(line.references) or line.reference_answerable is not None)
        return {name: round(own[name], 2) for name in shown if name in own}

    def statistics(self) -> np.ndarray:
        """A row an example: each of its scores, whether it has each, and its counts for corpus BLEU."""
        return np.array(self._statistics).reshape(-1, _COLUMNS)

    def names(self) -> List[str]:
        """The scores that this data has references for."""
        counts = dict(zip(NAMES, self.statistics().sum(0)[len(NAMES) :]))
        shown = _shown(bool(self._counts["several"]), bool(self._counts["listed"] or self._counts["unanswerable"]))
        return [name for name in shown if name not in TITLES or counts["bleu"]]

    def scores(self) -> Dict[str, Any]:
        """The scores so far, with None for one that counts no example, and what they count."""
        if not self._counts["examples"]:
            return {}
        sums = self.statistics().sum(0)
        values, counted = dict(zip(NAMES, scores_of(sums).tolist())), dict(zip(NAMES, map(int, sums[len(NAMES) :])))
        scores: Dict[str, Any] = {name: round(values[name], 2) if counted[name] else None for name in self.names()}
        prefix = "" if counted["bleu"] else MULTI
        scores.update(span_num=counted[prefix + "f1"], gold_spans=counted[prefix + "f1_all"])
        scores.update({name: self._counts[name] for name in ("examples", "responses", "quoting")})
        if self._counts["found_spans"]:
            scores["found_spans"] = self._counts["found_spans"]
        if self._counts["unanswerable"] or self._counts["declined"]:
            scores.update({name: self._counts[name] for name in ("unanswerable", "declined", "rightly_declined")})
        return scores


def _shown(several: bool, answers: bool) -> List[str]:
    return [name for name in NAMES if (answers if name == ANSWER_F1 else several or name in TITLES)]


def rows(scores: Mapping[str, Any]) -> Dict[str, List[Optional[float]]]:
    """The scores in the order of TITLES, for each kind of reference that there was."""
    kinds = {"single reference": "", "multi-reference": MULTI}
    return {kind: [scores[key + name] for name in TITLES] for kind, key in kinds.items() if key + "bleu" in scores}


def notes(scores: Mapping[str, Any]) -> List[str]:
    """What the scores count, in sentences."""
    responses, examples, gold = scores["responses"], scores["examples"], scores["gold_spans"]
    lines = []
    if MULTI + "bleu" in scores:
        lines.append("* Multi-reference BLEU is a mean of sentence BLEUs, so it does not compare with corpus BLEU.")
    if examples < responses:
        lines.append(f"Only {examples:,} of the {responses:,} responses can be scored: the others have no reference.")
    lines.append(f"{scores['quoting']:,} of {responses:,} responses quote a span.")
    if not gold:
        lines.append("F1 and EM were not measured: no example has a gold span (`reference_span`).")
    elif not scores["span_num"]:
        lines.append("F1 and EM were not measured: no response with a gold span quotes.")
    else:
        lines.append(f"F1 and EM count the {scores['span_num']:,} that quote of the {gold:,} with a gold span.")
        lines[-1] += " F1 (all) counts the rest as 0." * (scores["span_num"] < gold)
    if scores.get("found_spans"):
        lines.append(f"{scores['found_spans']:,} of the gold spans are spans found by search, not given ones.")
    if "declined" in scores:
        lines.append(
            f"Declined: {counted(scores['declined'], 'turn')}, {scores['rightly_declined']:,} of them rightly. "
            f"Without an answer: {scores['unanswerable']:,}, which only Answer F1 counts."
        )
    return lines


def table(scores: Mapping[str, Any]) -> str:
    """The scores as a row of a results table, a second one for multiple references, and the notes."""
    lines = [" " * 16 + "".join(f"{name:>9} " for name in TITLES.values())] if rows(scores) else []
    for kind, values in rows(scores).items():
        marks = ("*" if name == "bleu" and kind.startswith("multi") else " " for name in TITLES)
        cells = (f"{'-' if value is None else format(value, '.2f'):>9}{mark}" for value, mark in zip(values, marks))
        lines.append(f"{kind:<16}" + "".join(cells))
    if scores.get(ANSWER_F1) is not None:
        lines.append(f"{title(ANSWER_F1):<16}{scores[ANSWER_F1]:9.2f}")
    return "\n".join(line.rstrip() for line in [*lines, *notes(scores)])
