"""One pass of a model over a data set, and each answer as the scores and `output.jsonl` see it."""

from typing import Any, Counter, Dict, Iterator, Mapping, NamedTuple, Optional

from refnet.api import RefNet, Response
from refnet.corpus.examples import last_turn
from refnet.data import Dataset, Example
from refnet.model import Losses
from refnet.progress import Progress
from refnet.scoring.lines import Line
from refnet.scoring.references import MultiReferences
from refnet.scoring.scorer import Scorer
from refnet.util import log

_MONOTONOUS_SHARE, _MONOTONOUS_LEAST = 0.8, 8


def line_of(example: Example, response: Response) -> Line:
    """What the scores read."""
    return Line(
        example.example_id,
        response.response.split(),
        response.spans.split(),
        response.text,
        response.answerable,
        example.response or (),
        example.span,
        example.span_found,
        example.response_text or " ".join(example.response or ()),
        example.references,
        example.reference_spans,
        example.answerable,
    )


def _question(example: Example) -> str:
    """The context's last turn, as it was written if that is known."""
    if example.turns:
        return example.turns[-1]
    return " ".join(last_turn(example)) if example.context else ""


def _answer_fields(response: Response) -> Dict[str, Any]:
    names = ("response", "spans", "actions", "text", "score", "confidence", "answerable")
    return {**{name: getattr(response, name) for name in names}, "quotes": [q._asdict() for q in response.quotes]}


class Decoded(NamedTuple):
    example: Example
    response: Response
    scores: Dict[str, float]

    def fields(self, n_best: bool) -> Dict[str, Any]:
        """Its line of `output.jsonl`."""
        example, response = self.example, self.response
        fields = {"example_id": example.example_id, **_answer_fields(response)}
        if example.response:
            fields.update(reference=" ".join(example.response), reference_span=" ".join(example.span))
        optional = {
            "question": _question(example),
            "window": response.window,
            "span_found": example.span_found,
            "reference_text": example.response_text,
            "references": example.references,
            "reference_spans": example.reference_spans,
            "n_best": n_best and [_answer_fields(each) for each in (response, *response.alternatives)],
        }
        fields.update({name: value for name, value in optional.items() if value})
        if example.answerable is not None:
            fields["reference_answerable"] = example.answerable
        return {**fields, **self.scores}


class Evaluation:
    """Iterate over it, then ask for `scores`."""

    def __init__(self, model: RefNet, dataset: Dataset, multi: Optional[MultiReferences] = None) -> None:
        self._model, self._dataset, self._scorer, self.losses = model, dataset, Scorer(multi), Losses()
        self._responses: Counter[int] = Counter()
        self._references: Counter[int] = Counter()

    def __iter__(self) -> Iterator[Decoded]:
        with Progress("Decoding", len(self._dataset), "example") as progress:
            for example, response in self._model.answer_all(self._dataset, self.losses):
                self._responses[hash(response.response)] += response.answerable
                self._references[hash(" ".join(example.response or ()))] += bool(example.response)
                yield Decoded(example, response, self._scorer.add(line_of(example, response)))
                progress.advance()

    def scores(self) -> Dict[str, Any]:
        """The scores, and the losses as if the data were one batch; nothing without references."""
        scores = self._scorer.scores()
        return scores and {**scores, **(self.losses.means() if self.losses.counted else {})}

    def warn_if_useless(self, scores: Mapping[str, Any]) -> None:
        """Says so if the model declines nearly all, or gives one response to all, unless the references do too."""
        if scores.get("declined", 0) >= _MONOTONOUS_SHARE * len(self._dataset) > scores.get("unanswerable", 0):
            encoder = "" if self._model.settings.pretrained_encoder else " or with --pretrained_encoder"
            log.warning(
                f"{scores['declined']:,} of {len(self._dataset):,} turns are declined, since the model's answers are "
                f"seldom right. Train it on more turns{encoder}; --min_confidence=0 shows them"
            )
        same, total = max(self._responses.values(), default=0), len(self._dataset)
        if same >= max(_MONOTONOUS_SHARE * total, _MONOTONOUS_LEAST) > max(self._references.values()):
            log.warning(
                f"{same:,} of {total:,} responses are one and the same, so the model has not learnt to read its "
                "input. Train it for longer (--epoch_num), or on more turns"
            )
