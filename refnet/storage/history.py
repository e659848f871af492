"""An experiment's validation scores, an entry an epoch, and what follows from them."""

from pathlib import Path
from typing import Any, Dict, List, Sequence, Tuple

from refnet.util import locked, read_json, write_json

HISTORY = "validation.json"
Entry = Dict[str, Any]
_SHAPE = {"epochs": [{"epoch": int, "step": int, "data": str, "bleu?": float, "rouge_l?": float, "answer_f1?": float}]}


def deciding_score(entry: Entry) -> str:
    """The score that picks the best epoch. BLEU needs four words in a row, so it does not work at `any_length`."""
    any_length = entry.get("any_length")
    if "answer_f1" in entry and (any_length or "min_confidence" in entry):
        return "answer_f1"
    return "rouge_l" if any_length else "bleu"


def _merit(entry: Entry) -> Tuple[float, float]:
    """ROUGE-L breaks a tie."""
    return entry.get(deciding_score(entry)) or 0, entry.get("rouge_l") or 0


class History:
    """The file, read afresh each time, since `eval` may be adding to it."""

    def __init__(self, root: Path) -> None:
        self.path, self._lock = root / HISTORY, root / ".validation.lock"

    def entries(self) -> List[Entry]:
        return list(read_json(self.path, _SHAPE)["epochs"]) if self.path.exists() else []

    def best_steps(self) -> List[int]:
        """The scored steps, best first; of equals, the later."""
        return _best_first(self.entries())

    def epochs_without_gain(self) -> int:
        """How many have been scored since the best score was first reached."""
        merits = [_merit(entry) for entry in self.entries()]
        return len(merits) - 1 - merits.index(max(merits)) if merits else 0

    def writing(self) -> Any:
        """The lock that lets one process at a time change it."""
        return locked(self._lock)

    def write(self, entries: Sequence[Entry]) -> None:
        """Replaces the entries and marks the best. Call it under `writing`."""
        best = f"model.ckpt-{_best_first(entries)[0]}" if entries else None
        write_json(self.path, {"best": best, "epochs": sorted(entries, key=lambda entry: entry["step"])})


def _best_first(entries: Sequence[Entry]) -> List[int]:
    return [entry["step"] for entry in sorted(entries, key=lambda entry: (_merit(entry), entry["step"]), reverse=True)]
