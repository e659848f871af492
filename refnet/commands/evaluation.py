"""One pass of a model over a data set, for `decode` and for validation."""

from collections import deque
from typing import Any, Dict, Iterator, NamedTuple, Optional

from refnet.api import RefNet, Response
from refnet.data import Dataset, Example
from refnet.model import Losses
from refnet.progress import Progress
from refnet.scoring.scorer import MultiReferences, Scorer


class Decoded(NamedTuple):
    example: Example
    response: Response
    scores: Dict[str, float]


class Evaluation:
    """Iterate over it, then ask for `scores`."""

    def __init__(self, model: RefNet, dataset: Dataset, multi: Optional[MultiReferences] = None) -> None:
        self._model, self._dataset, self._scorer, self._losses = model, dataset, Scorer(multi), Losses()

    def __iter__(self) -> Iterator[Decoded]:
        with Progress("Decoding", len(self._dataset), "example") as progress:
            for example, response in self._model.answer_all(self._dataset, self._losses):
                tokens, spans = response.response.split(), response.spans.split()
                gold = (example.response, example.span, example.span_found)
                yield Decoded(example, response, self._scorer.add(example.example_id, tokens, spans, *gold))
                progress.advance()

    def run(self) -> Dict[str, Any]:
        """The scores, for a caller who does not want the responses."""
        deque(self, maxlen=0)
        return self.scores()

    def scores(self) -> Dict[str, Any]:
        """The scores, and the losses as if the data were one batch; nothing without references."""
        return {**self._scorer.scores(), **self._losses.means()}
