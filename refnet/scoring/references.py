"""The file of several references for each example that `--multi_ref_path` names."""

from pathlib import Path
from typing import Callable, Dict, List, NamedTuple, Optional, Sequence

from refnet.corpus.records import Record, read_records
from refnet.corpus.tokens import own_tokens, tokenize
from refnet.scoring.metrics import Tokens
from refnet.scoring.published import has_holl_e_ids
from refnet.util import UserError


class References(NamedTuple):
    responses: Sequence[Tokens]
    spans: Sequence[Tokens]


def distinct(texts: Sequence[str], split: Callable[[str], List[str]]) -> List[Tokens]:
    """The tokens of each text that has any. A repeated reference cannot change the best score."""
    return list(filter(None, map(split, dict.fromkeys(texts))))


class MultiReferences:
    """`{example_id: {"responses": [...], "spans": [...]}}`, as in Holl-E's `multi_reference_test.json`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        records = {}
        for whole in read_records(path):
            whole.check_size()
            records.update({name: Record(value, f"{path}, id {name[:40]}") for name, value in whole.value.items()})
        self.tokenize = tokenize if has_holl_e_ids(records) else own_tokens  # as `prepare` has it
        self._by_id: Dict[str, References] = {name: self._references(record) for name, record in records.items()}

    def _references(self, record: Record) -> References:
        responses = distinct(record.texts("responses"), self.tokenize)
        if not responses:
            raise UserError(f"{record.where}: `responses` is empty")
        return References(responses, distinct(record.texts("spans") if record.has("spans") else [], self.tokenize))

    def require(self, example_id: str) -> References:
        """An example's references, which must be there."""
        if example_id not in self._by_id:
            raise UserError(f"{self._path} has no references for the example {example_id[:100]!r}")
        return self._by_id[example_id]


def multi_references(path: Optional[Path]) -> Optional[MultiReferences]:
    """The file's references, if one was named."""
    return MultiReferences(path) if path else None


def splitter(raw_text: bool, multi: Optional[MultiReferences]) -> Callable[[str], List[str]]:
    """What makes tokens of a system's fields: those that `prepare` would give, if they are raw text."""
    if not raw_text:
        return str.split
    return multi.tokenize if multi else own_tokens
