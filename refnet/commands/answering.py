"""One pass of a model over a data set, with its scores."""

from typing import Any, Counter, Dict, Iterator, Mapping, Optional

from refnet.api import RefNet
from refnet.data import Dataset
from refnet.losses import Losses
from refnet.output import Decoded, line_of
from refnet.progress import Progress
from refnet.scoring.references import MultiReferences
from refnet.scoring.scorer import Scorer
from refnet.util import log

_MONOTONOUS_SHARE, _MONOTONOUS_LEAST = 0.8, 8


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
