"""A turn of a conversation as it was written, whatever the layout of its file."""

from typing import NamedTuple, Optional, Sequence

CANNOT_ANSWER = "CANNOTANSWER"  # QuAC's reference for a question that the background does not answer
DEFAULT_BACKGROUND = "mixed-short"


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


def is_answerable(references: Sequence[str]) -> bool:
    """QuAC's rule: a turn has no answer if at least half its references say so."""
    return 2 * list(references).count(CANNOT_ANSWER) < len(references)
