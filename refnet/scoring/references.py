"""An example's references: those that the data gives, and the file that `--multi_ref_path` names."""

from pathlib import Path
from typing import Callable, Dict, List, Mapping, NamedTuple, Optional, Sequence

from refnet.corpus.examples import convert
from refnet.corpus.layouts import LAYOUTS, read_turns
from refnet.corpus.records import Record, read_records
from refnet.corpus.tokens import own_tokens, tokenize
from refnet.corpus.turns import CANNOT_ANSWER, Reading, is_answerable
from refnet.data import Example
from refnet.scoring.lines import Line, marked
from refnet.scoring.metrics import Tokens
from refnet.scoring.published import has_holl_e_ids
from refnet.util import UserError

_WHOLE = 2**30  # as a limit on a background's tokens


class References(NamedTuple):
    responses: Sequence[Tokens]
    spans: Sequence[Tokens]


def distinct(texts: Sequence[str], split: Callable[[str], List[str]]) -> List[Tokens]:
    """The tokens of each text that has any. A repeated reference cannot change the best score."""
    return list(filter(None, map(split, dict.fromkeys(texts))))


def gold_line(example: Example) -> Line:
    """An example's line, before it has a response."""
    return Line(
        example.example_id,
        response=(),
        spans=(),
        text="",
        answerable=True,
        reference=example.response or (),
        reference_span=example.span,
        span_found=example.span_found,
        reference_text=example.response_text or " ".join(example.response or ()),
        references=example.references,
        reference_spans=example.reference_spans,
        reference_answerable=example.answerable,
        squad=example.squad,
    )


def _is_data(record: Record) -> bool:
    by_id = all(isinstance(value, Mapping) for value in record.value.values())
    return not by_id and any(layout.matches(record) for layout in LAYOUTS)


class MultiReferences:
    """A data file such as SQuAD's, or `{example_id: {"responses": [...], "spans": [...]}}` as Holl-E has it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.questions: Dict[str, Line] = {}  # of a data file
        self._by_id: Dict[str, References] = {}
        self._answers: Dict[str, List[str]] = {}  # if the file has CANNOTANSWER, and so calls for Answer F1
        records = {}
        for whole in read_records(path):
            if _is_data(whole):
                self._read_data()
                return
            whole.check_size()
            records.update({name: Record(value, f"{path}, id {name[:40]}") for name, value in whole.value.items()})
        if not records:
            raise UserError(f"{path} has no records")
        split = tokenize if has_holl_e_ids(records) else own_tokens  # as `prepare` has it
        self._by_id = {name: _references(record, split) for name, record in records.items()}
        answers = {name: list(map(marked, record.texts("responses"))) for name, record in records.items()}
        if any(CANNOT_ANSWER in texts for texts in answers.values()):
            self._answers = answers

    def _read_data(self) -> None:
        for turn in read_turns([self.path], Reading()):
            gold = gold_line(convert(turn, _WHOLE).example)._replace(question="".join(turn.context[-1:]))
            if self.questions.setdefault(gold.example_id, gold) != gold:
                raise UserError(f"{turn.where}: another question has the id {gold.example_id[:100]!r} too")

    def require(self, example_id: str) -> Optional[References]:
        """The references listed under an id, which must be there. Those of a data file come with `completed`."""
        if example_id not in self._by_id and example_id not in self.questions:
            raise UserError(f"{self.path} has no references for the example {example_id[:100]!r}")
        return self._by_id.get(example_id)

    def completed(self, line: Line) -> Line:
        """The line with what this file knows of its question."""
        listed = self.require(line.example_id)
        if listed:
            line = line._replace(references=self._answers.get(line.example_id, line.references))
            return line if listed.responses else line._replace(reference_answerable=False)
        own = ("response", "spans", "text", "answerable", "also_in_training", "gold_span_read")
        return self.questions[line.example_id]._replace(**{name: getattr(line, name) for name in own})


def _references(record: Record, split: Callable[[str], List[str]]) -> References:
    """Those of a question without an answer are empty."""
    texts = list(map(marked, record.texts("responses")))
    if texts and not is_answerable(texts):
        return References([], [])
    responses = distinct([text for text in texts if text != CANNOT_ANSWER], split)
    if not responses:
        raise UserError(f"{record.where}: `responses` is empty")
    return References(responses, distinct(record.texts("spans") if record.has("spans") else [], split))


def multi_references(path: Optional[Path]) -> Optional[MultiReferences]:
    """The file's references, if one was named."""
    return MultiReferences(path) if path else None
