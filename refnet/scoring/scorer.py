"""Scores over a data set. Each is a function of sums over the examples, so a resample needs only other sums."""

from array import array
from typing import Any, Callable, Counter, Dict, Iterable, List, Mapping, Optional, Sequence, Set

import numpy as np

from refnet.corpus.tokens import own_tokens
from refnet.corpus.turns import CANNOT_ANSWER
from refnet.scoring.lines import Line
from refnet.scoring.metrics import Tokens, answer_f1, bleu, bleu_counts, response_scores, span_scores, squad_scores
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
_ANSWER_TITLES = {ANSWER_F1: "Answer F1", "squad_f1": "SQuAD F1", "squad_em": "SQuAD EM"}  # of the text to read
NAMES = [*TITLES, *(MULTI + name for name in TITLES), *_ANSWER_TITLES]
# These count only the responses that quote, which are other examples for each system.
UNRANKED = [prefix + name for prefix in ("", MULTI) for name in ("f1", "exact_match")]
_COLUMNS = 2 * len(NAMES) + len(bleu_counts([], []))


def title(name: str) -> str:
    """What a score is called in print."""
    if name.startswith(MULTI):
        return "multi-ref " + title(name[len(MULTI) :]).replace("BLEU", "sentence BLEU")
    return {**TITLES, **_ANSWER_TITLES}[name]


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


def _answers(line: Line) -> List[str]:
    """The right answers as they were written, of which a turn without an answer has none."""
    listed = [text for text in line.references if text != CANNOT_ANSWER]
    return [] if line.reference_answerable is False else listed or list(filter(None, [line.reference_text]))


def answer_score(line: Line) -> Optional[float]:
    """QuAC's F1 for one turn, if it has a reference. Where there is no answer, only declining is right."""
    if line.reference_answerable is False:
        return 100.0 * (not line.answerable)
    return answer_f1(line.text, _answers(line)) if _answers(line) else None


def counts_of(sums: np.ndarray) -> np.ndarray:
    """How many examples each score counts: [..., NAMES] from sums [..., columns] of `Scorer.statistics`."""
    return sums[..., len(NAMES) : 2 * len(NAMES)]


def columns_of(name: str) -> List[int]:
    """The columns of `Scorer.statistics` that a score is made from: its count, then what it sums."""
    column = NAMES.index(name)
    return [len(NAMES) + column, *(range(2 * len(NAMES), _COLUMNS) if name == "bleu" else [column])]


def score_of(name: str, sums: np.ndarray) -> np.ndarray:
    """The score [...] that sums [..., columns_of(name)] give; NaN where nothing counts."""
    count = np.where(sums[..., 0] > 0, sums[..., 0], np.nan)
    if name == "bleu":
        return np.where(np.isnan(count), np.nan, np.apply_along_axis(lambda row: bleu(row.tolist()), -1, sums[..., 1:]))
    return np.asarray(sums[..., 1] / count)


def scores_of(sums: np.ndarray) -> np.ndarray:
    """Every score [..., NAMES] that sums [..., columns] of `Scorer.statistics` give."""
    return np.stack([score_of(name, sums[..., columns_of(name)]) for name in NAMES], -1)


class Scorer:
    """Takes responses one at a time.

    Which scores there are depends on all the references. Given the `coming` lines, it knows that from the first.
    """

    def __init__(self, multi: Optional[MultiReferences] = None, coming: Iterable[Line] = ()) -> None:
        self._multi = multi
        self._statistics = array("d")
        self._counts: Counter[str] = Counter()
        self._shown: Set[str] = set(TITLES)
        self._ids: Set[str] = set()  # those of a data file's questions that have a response
        for line in coming:
            self._noted(line)

    def _noted(self, line: Line) -> Line:
        """The line with all its references. The scores that they call for are shown from now on."""
        listed = self._multi and self._multi.require(line.example_id)
        line = self._multi.completed(line) if self._multi else line
        if line.reference_answerable is not False and (listed or line.references):
            self._shown.update(MULTI + name for name in TITLES)
        if line.references or line.reference_answerable is False:
            self._shown.update(_ANSWER_TITLES if line.squad else [ANSWER_F1])
        return line

    def _several(self, line: Line, one: References) -> Optional[References]:
        listed = self._multi.require(line.example_id) if self._multi else None
        if listed or not line.references:
            return listed
        others = distinct(_answers(line), own_tokens)
        responses = [*one.responses, *(tokens for tokens in others if tokens not in one.responses)]
        return References(responses, [*one.spans, *distinct(line.reference_spans, str.split)])

    def add(self, line: Line) -> Dict[str, float]:
        """Counts one response and returns its own scores."""
        line = self._noted(line)
        own: Dict[str, float] = {}
        if line.reference_answerable is not False:
            one = References([line.reference] * bool(line.reference), [line.reference_span] * bool(line.reference_span))
            own, several = _against(line, one), self._several(line, one)
            own.update({MULTI + name: value for name, value in (_against(line, several) if several else own).items()})
        answer = answer_score(line)
        if answer is not None:
            own.update({ANSWER_F1: answer}, **(squad_scores(line.text, _answers(line)) if line.squad else {}))
        ngrams = bleu_counts(line.response, line.reference) if "bleu" in own else bleu_counts([], [])
        self._statistics.extend([*(own.get(name, 0) for name in NAMES), *(name in own for name in NAMES), *ngrams])
        facts = {
            "responses": True,
            "examples": own,
            "quoting": line.spans,
            "found_spans": line.span_found and "f1_all" in own,
            "also_in_training": line.also_in_training and own,
            "unanswerable": line.reference_answerable is False,
            "declined": not line.answerable,
            "rightly_declined": not line.answerable and line.reference_answerable is False,
        }
        self._counts.update(name for name, true in facts.items() if true)
        if self._multi and self._multi.questions:
            self._ids.add(line.example_id)
        return {name: round(own[name], 2) for name in NAMES if name in own and name in self._shown}

    def statistics(self) -> np.ndarray:
        """A row an example: each of its scores, whether it has each, and its counts for corpus BLEU."""
        return np.array(self._statistics).reshape(-1, _COLUMNS)

    def names(self) -> List[str]:
        """The scores that this data has references for."""
        has_reference = counts_of(self.statistics())[:, NAMES.index("bleu")].any()
        return [name for name in NAMES if name in self._shown and (has_reference or name not in TITLES)]

    def scores(self) -> Dict[str, Any]:
        """The scores so far, with None for one that counts no example, and what they count."""
        if not self._counts["examples"]:
            return {}
        sums = self.statistics().sum(0)
        values, counted = dict(zip(NAMES, scores_of(sums).tolist())), dict(zip(NAMES, map(int, counts_of(sums))))
        scores: Dict[str, Any] = {name: round(values[name], 2) if counted[name] else None for name in self.names()}
        prefix = "" if counted["bleu"] else MULTI
        scores.update(span_num=counted[prefix + "f1"], gold_spans=counted[prefix + "f1_all"])
        scores.update({name: self._counts[name] for name in ("examples", "responses", "quoting")})
        scores.update({name: self._counts[name] for name in ("found_spans", "also_in_training") if self._counts[name]})
        if self._multi and len(self._ids) < len(self._multi.questions):
            scores["without_response"] = len(self._multi.questions) - len(self._ids)
        if self._counts["unanswerable"] or self._counts["declined"]:
            scores.update({name: self._counts[name] for name in ("unanswerable", "declined", "rightly_declined")})
        return scores


def rows(scores: Mapping[str, Any]) -> Dict[str, List[Optional[float]]]:
    """The scores in the order of TITLES, for each kind of reference that there was."""
    kinds = {"single reference": "", "multi-reference": MULTI}
    return {kind: [scores[key + name] for name in TITLES] for kind, key in kinds.items() if key + "bleu" in scores}


def cautions(scores: Mapping[str, Any]) -> List[str]:
    """Why the scores may mislead, in sentences."""
    lines = []
    if scores.get("also_in_training"):
        seen = f"{scores['also_in_training']:,} of the {scores['examples']:,} scored turns"
        lines.append(f"{seen} were also in training, so new turns will score lower.")
    if scores.get("without_response"):
        missing = counted(scores["without_response"], "question")
        lines.append(f"No score counts the {missing} of --multi_ref_path without a response.")
    return lines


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
        lines += ["F1 (all) counts the rest as 0."] * (scores["span_num"] < gold)
    if scores.get("found_spans"):
        lines.append(f"{scores['found_spans']:,} of the gold spans are spans found by search, not given ones.")
    if "gold_span_read" in scores:
        share = f"{scores['gold_span_read']:.2f}% of the gold spans"
        lines.append(f"Not every background was read whole: {share} lay in what was read.")
    if "declined" in scores:
        counting = "Answer F1 and SQuAD's scores count" if "squad_f1" in scores else "Answer F1 counts"
        declined = counted(scores["declined"], "turn")
        lines.append(f"Declined: {declined}, {scores['rightly_declined']:,} of them rightly.")
        lines.append(f"Without an answer: {scores['unanswerable']:,}, which only {counting}.")
    return [*lines, *cautions(scores)]


def table(scores: Mapping[str, Any]) -> str:
    """The scores as a row of a results table, a second one for multiple references, and the notes."""
    lines = [" " * 16 + "".join(f"{name:>9} " for name in TITLES.values())] if rows(scores) else []
    for kind, values in rows(scores).items():
        marks = ("*" if name == "bleu" and kind.startswith("multi") else " " for name in TITLES)
        cells = (f"{'-' if value is None else format(value, '.2f'):>9}{mark}" for value, mark in zip(values, marks))
        lines.append(f"{kind:<16}" + "".join(cells))
    lines += [f"{title(name):<16}{scores[name]:9.2f}" for name in _ANSWER_TITLES if scores.get(name) is not None]
    return "\n".join(line.rstrip() for line in [*lines, *notes(scores)])
