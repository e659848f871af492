"""One pass of a model over a data set, with its scores."""

from typing import Any, Container, Counter, Dict, Iterator, Mapping, Optional

from refnet.api import RefNet
from refnet.data import Dataset
from refnet.losses import Losses
from refnet.output import Decoded, is_gold_span_read, line_of
from refnet.progress import Progress
from refnet.scoring.references import MultiReferences, gold_line
from refnet.scoring.scorer import Scorer
from refnet.util import log

_MONOTONOUS_SHARE, _MONOTONOUS_LEAST = 0.8, 8


class Evaluation:
    """Iterate over it, then ask for `scores`. `trained_on` has the positions of turns that were in training."""

    def __init__(
        self, model: RefNet, dataset: Dataset, multi: Optional[MultiReferences] = None, trained_on: Container[int] = ()
    ) -> None:
        self._model, self._dataset, self._trained_on, self.losses = model, dataset, trained_on, Losses()
        self._scorer = Scorer(multi, map(gold_line, dataset))
        self._responses: Counter[int] = Counter()
        self._references: Counter[int] = Counter()
        self._gold_spans: Counter[bool] = Counter()  # by whether they were read
        self._partly_read = False

    def __iter__(self) -> Iterator[Decoded]:
        with Progress("Decoding", len(self._dataset), "example") as progress:
            for position, (example, response) in enumerate(self._model.answer_all(self._dataset, self.losses)):
                self._responses[hash(response.response)] += response.answerable
                self._references[hash(" ".join(example.response or ()))] += bool(example.response)
                self._partly_read |= response.window is not None
                facts = {"also_in_training": True} if position in self._trained_on else {}
                own = self._scorer.add(line_of(example, response)._replace(also_in_training=bool(facts)))
                if example.span:
                    read = is_gold_span_read(example, self._model.settings.max_bac_enc_steps)
                    self._gold_spans[read] += 1
                    facts.update({} if response.window is None else {"gold_span_read": read})
                yield Decoded(example, response, {**own, **facts})
                progress.advance()

    def scores(self) -> Dict[str, Any]:
        """The scores, and the losses as if the data were one batch; nothing without references."""
        scores = self._scorer.scores()
        if self._partly_read and self._gold_spans:
            scores["gold_span_read"] = round(100 * self._gold_spans[True] / sum(self._gold_spans.values()), 2)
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
