"""Answers about a long document: its best few passages are each answered, and one of the responses is kept."""

import math
from itertools import islice
from typing import Callable, Iterator, Sequence, Tuple

from refnet.corpus.passages import passages
from refnet.data import Example, Examples
from refnet.responses import Response
from refnet.scoring.declining import EVEN
from refnet.settings import Settings

Answered = Tuple[Example, Response]
_MATCH_WEIGHT = 4.0  # of a passage's match with the conversation, against the log-odds of its response's confidence
_AT_ONCE = 128  # examples. They are answered out of order, so progress shows only between two such groups


def from_surest_passages(
    answer: Callable[[Examples], Iterator[Answered]], examples: Examples, settings: Settings
) -> Iterator[Answered]:
    """Each example as it reads its chosen passage, with the response from there."""
    remaining = iter(examples)
    while True:
        groups = [passages(example) for example in islice(remaining, max(_AT_ONCE, settings.batch_size))]
        if not groups:
            return
        # Only the best passage keeps its labels, so that the losses count each example once.
        answers = answer([each for best, *others in groups for each in (best, *map(_unlabelled, others))])
        for group in groups:
            yield surest([(passage, next(answers)[1]) for passage in group], settings)


def _unlabelled(example: Example) -> Example:
    return example._replace(response=None, answerable=None, b_start=-1, b_end=-1, r_start=-1, r_end=-1)


def surest(answers: Sequence[Answered], settings: Settings) -> Answered:
    """The passage with most merit if it holds an answer, and else the best match, which is the first.

    An answer head judges better than RefNet on top of it, which is surer of any passage that has not been quoted yet.
    """
    least = settings.min_confidence or EVEN * settings.answerability

    def merit(answered: Answered) -> float:
        example, response = answered
        confidence = response.confidence if response.head_confidence is None else response.head_confidence
        confidence = min(max(confidence, 1e-6), 1 - 1e-6)
        return math.log(confidence / (1 - confidence)) + _MATCH_WEIGHT * example.passage_score

    best = max(answers, key=merit)
    return best if best[1].confidence >= least else answers[0]
