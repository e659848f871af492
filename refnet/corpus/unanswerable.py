"""Turns that teach declining, and that any data gives for free.

They are a question asked of another document or of a wrong passage, and a later question asked first.
"""

import random
import re
from itertools import islice
from typing import Dict, Iterator, List, Optional, Set, Tuple

from refnet.corpus.examples import context_tokens
from refnet.corpus.passages import passages, unanswerable
from refnet.corpus.ranking import topic_words
from refnet.data import Example, Examples

Lent = Tuple[str, int]

_QUESTION = re.compile(r"[?\uff1f]|^\W*(?:wh(?:at|o|om|ose|en|ere|ich|y)|how|is|are|can|do|does|did|should)\b", re.I)
_LEAST_QUESTIONS, _LEAST_QUOTED = 0.8, 0.9  # shares of the turns, and of the answers
_TURNS_FOR_EACH = 8  # borrowed question
_DRAWS = 8
_LATER_TURNS_FOR_EACH = 5  # one that is asked first


def asks_for_quotes(examples: Examples) -> bool:
    """Whether the turns are questions that the document answers. In other talk, any turn has a response."""
    questions = answers = quoted = 0
    for example in examples:
        questions += bool(example.turns and _QUESTION.search(example.turns[-1]))
        answers += bool(example.response)
        quoted += example.b_start >= 0
    return questions >= _LEAST_QUESTIONS * len(examples) and quoted >= _LEAST_QUOTED * answers > 0


def lendable(examples: Examples) -> List[Lent]:
    """First questions, each with the hash of the one document that it is about. "Who won?" may be asked of any.

    A question is still the first after a greeting.
    """
    documents: Dict[str, Set[int]] = {}
    asked_later = set()
    for example in (each for each in examples if each.turns):
        (*earlier, question), there = example.turns, topic_words(example.text)
        if topic_words(" ".join(earlier)) & there:
            asked_later.add(question)
        elif example.response and topic_words(question) & there:
            documents.setdefault(question, set()).add(hash(example.text))
    return [(text, min(hashes)) for text, hashes in documents.items() if len(hashes) == 1 and text not in asked_later]


def borrowed(examples: Examples, questions: List[Lent]) -> Iterator[Example]:
    """Some of the conversations with a `lendable` question as the last turn. Their document has few of its words."""
    rng = random.Random(0)

    def foreign_to(example: Example) -> Optional[str]:
        there = topic_words(example.text)
        drawn = (each for each, home in rng.choices(questions, k=_DRAWS) if home != hash(example.text))
        return next((each for each in drawn if 2 * len(topic_words(each) & there) < len(topic_words(each))), None)

    for number, example in enumerate(examples if questions else ()):
        question = foreign_to(example) if rng.randrange(_TURNS_FOR_EACH) == 0 or not number else None
        if question:
            turns = [*example.turns[:-1], question]
            asked = example._replace(turns=turns, context=context_tokens(turns), other_passages=())
            yield unanswerable(asked._replace(example_id=f"{example.example_id} (borrowed question)"))


def asked_first(examples: Examples) -> Iterator[Example]:
    """Some later turns without their conversation, or a model would learn that every first question has an answer."""
    for example in islice((each for each in examples if len(each.turns) > 1), 0, None, _LATER_TURNS_FOR_EACH):
        turns, name = example.turns[-1:], f"{example.example_id} (asked first)"
        yield example._replace(example_id=name, turns=turns, context=context_tokens(turns), other_passages=())


def wrong_passages(examples: Examples) -> Iterator[Example]:
    """For each answer in a long document, the best passage that does not hold it."""
    for example in examples:
        others = (each for each in passages(example, training=True) if each.answerable is False)
        wrong = [each for each in others if f" {' '.join(example.span)} " not in f" {' '.join(each.background)} "]
        if wrong and example.b_start >= 0:
            yield wrong[0]._replace(example_id=f"{example.example_id} (wrong passage)")
