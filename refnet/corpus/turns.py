"""A turn of a conversation as it was written, whatever the layout of its file."""

from collections import deque
from typing import Counter, Deque, Iterable, List, NamedTuple, Optional, Sequence

CANNOT_ANSWER = "CANNOTANSWER"  # QuAC's reference for a question that the background does not answer
DEFAULT_BACKGROUND = "mixed-short"
EARLIER_CHARACTERS = 5000  # kept of the turns before the last: about 1,000 tokens


class Turn(NamedTuple):
    where: str  # its place in the file
    background: str
    context: Sequence[str]  # the turns so far, oldest first
    response: Optional[str] = None
    example_id: Optional[str] = None
    span: str = ""
    span_offset: Optional[int] = None  # in the background, in characters
    references: Sequence[str] = ()  # every right answer as listed, where the data lists them
    answerable: Optional[bool] = None  # None where the data does not say
    holl_e: bool = False
    squad: bool = False  # the question stands alone, in one of SQuAD's layouts
    empty_answers: bool = False  # its list of answers is empty, which means "none" only in data that has answers

    def answered(self, references: Sequence[str], keep: bool) -> "Turn":
        """This turn with the first real reference as its response. With `keep`, they all count in the scores."""
        real = [text for text in references if text.strip() and text != CANNOT_ANSWER]
        turn = self._replace(references=references if keep else ())
        if references and not is_answerable(references):
            return turn._replace(answerable=False)
        return turn._replace(response=real[0], answerable=True if keep else self.answerable) if real else turn


class Reading(NamedTuple):
    """What is wanted of a record."""

    background_setting: str = DEFAULT_BACKGROUND
    need_response: bool = False
    passed_over: Optional[Counter[str]] = None  # where to count what is not text, such as a chat log's images


class Talk:
    """The end of a conversation: the last turn whole, and EARLIER_CHARACTERS before it.

    If every turn had all the earlier ones as its context, a conversation would cost the square of its length.
    """

    def __init__(self, turns: Iterable[str] = ()) -> None:
        self._turns: Deque[str] = deque()
        self._earlier = 0  # characters, with one more for each turn
        for turn in turns:
            self.add(turn)

    def add(self, turn: str) -> None:
        """Goes on by one turn."""
        turns = self._turns
        self._earlier += len(turns[-1]) + 1 if turns else 0
        turns.append(turn)
        while self._earlier > EARLIER_CHARACTERS:
            oldest = turns.popleft()
            rest = oldest[self._earlier - EARLIER_CHARACTERS - 1 :].partition(" ")[2]  # its last whole words that fit
            self._earlier -= len(oldest) + 1
            if rest:
                turns.appendleft(rest)
                self._earlier += len(rest) + 1

    def context(self) -> List[str]:
        """The turns, oldest first."""
        return list(self._turns)


def is_answerable(references: Sequence[str]) -> bool:
    """QuAC's rule: a turn has no answer if at least half its references say so."""
    return 2 * list(references).count(CANNOT_ANSWER) < len(references)
