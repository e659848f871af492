"""`report.html`: each response, and why the model gave it.

Places in a text are ranges of code points, and probabilities are whole thousandths.
"""

from typing import TYPE_CHECKING, Any, Dict, List, Mapping, NamedTuple, Sequence, TextIO, Tuple

from refnet.corpus.tokens import fold, straighten, token_offsets
from refnet.scoring.lines import right_answers
from refnet.scoring.scorer import NAMES, notes, title
from refnet.settings import ARCHITECTURE, Settings, with_role
from refnet.web.assembly import frame, script_json

if TYPE_CHECKING:  # these import TensorFlow
    from refnet.data import Example
    from refnet.responses import Response

Range = Tuple[int, int]


class _Background(NamedTuple):
    """The part that the model read."""

    text: str
    offsets: Sequence[Range]  # of each token

    @classmethod
    def of(cls, text: str, tokens: Sequence[str]) -> "_Background":
        offsets = token_offsets(text, tokens)
        return cls(text[: offsets[-1][1]] if offsets else "", offsets)

    def range(self, first: int, last: int) -> Range:
        return self.offsets[first][0], self.offsets[min(last, len(self.offsets) - 1)][1]


def _written(response: "Response") -> Tuple[str, Sequence[Range]]:
    """The text to show, and each token's place in it."""
    words = [token.word for token in response.tokens]
    folded = [fold(word) for word in words]
    if straighten("".join(fold(response.text).split())) == straighten("".join(folded)):
        return response.text, token_offsets(response.text, folded)
    return response.response, token_offsets(response.response, words)  # a capital changed its letter, as "ﬁ" to "FI"


def _actions(response: "Response", in_text: Sequence[Range], background: _Background) -> List[Any]:
    """Each as [origin's initial, switcher, tokens, a quote's source], and a token as [start, end, *attention].

    The attention is a start, an end and a weight for each of the strongest places.
    """
    offsets, tokens = background.offsets, []
    for token, written in zip(response.tokens, in_text):
        numbers = list(written)
        for place, weight in token.attention:
            numbers += (*offsets[place], round(1000 * weight))
        tokens.append(numbers)
    actions, done = [], 0
    for choice in response.actions:
        if done < len(tokens):  # STOP writes no token
            first, source = response.tokens[done], [background.range(*choice)] if isinstance(choice, list) else []
            length = choice[1] - choice[0] + 1 if source else 1
            switch = [round(1000 * probability) for probability in first.switch]
            actions.append([first.origin[0], switch, tokens[done : done + length], *source])
            done += length
    return actions


def _response(response: "Response", background: _Background) -> Dict[str, Any]:
    text, in_text = _written(response)
    return {
        "text": text if response.answerable else None,
        "score": round(response.score, 3),
        "confidence": round(response.confidence, 4),
        "actions": _actions(response, in_text, background),
    }


def _turns_read(example: "Example", limit: int) -> Sequence[str]:
    """The context's last turns, back to the one in which the model starts to read."""
    read = example.context[-limit:]
    if not example.turns or len(read) == len(example.context):
        return example.turns or [" ".join(read)]
    first, letters = len(example.turns), len("".join(read))
    while first and letters > 0:
        first -= 1
        letters -= len("".join(example.turns[first].split()))
    return example.turns[first:]


def _gold(example: "Example", background: _Background) -> Dict[str, Any]:
    """Where the gold span lies, and its words if they are not all there."""
    last = len(background.offsets) - 1
    starts_inside = 0 <= example.b_start <= last
    cut_by_window = example.shortened and example.b_end == last and len(example.span) > last - example.b_start + 1
    whole = starts_inside and example.b_end <= last and not cut_by_window
    return {
        "gold": starts_inside and background.range(example.b_start, example.b_end),
        "goldUnread": not whole and " ".join(example.span),
    }


class Report:
    """Writes the page as examples arrive. The page's script makes elements only for those on show."""

    def __init__(self, file: TextIO, settings: Settings) -> None:
        self._file, self._settings, self._separator = file, settings, ""
        self._latest: Tuple[str, Sequence[str]] = ("", [])
        self._background = _Background("", [])
        head, self._tail = frame("report", "RefNet report", ["search.js", "listing.js", "explanation.js", "card.js"])
        file.write(head + '{"examples":[')

    def add(self, example: "Example", response: "Response", scores: Mapping[str, float]) -> None:
        """Adds an example with its response and that response's own scores."""
        settings = self._settings
        read = example.text, example.background[: settings.max_bac_enc_steps]
        entry: Dict[str, Any] = {"id": example.example_id}
        if read != self._latest:  # turns of one conversation often share it, and then only the first has it
            self._latest, self._background = read, _Background.of(*read)
            entry["background"] = self._background.text
        entry.update(
            turns=_turns_read(example, settings.max_con_enc_steps),
            references=right_answers(example.response_text or " ".join(example.response or ()), example.references),
            responses=[_response(each, self._background) for each in (response, *response.alternatives)],
            scores=[scores.get(name) for name in NAMES],
        )
        optional = {
            **_gold(example, self._background),
            "window": response.window,
            "contextTokens": len(example.context) > settings.max_con_enc_steps and len(example.context),
            "unanswerable": example.answerable is False,
        }
        entry.update({name: value for name, value in optional.items() if value})
        self._file.write(self._separator + script_json(entry))
        self._separator = ",\n"

    def finish(self, summary: Mapping[str, Any], how: Mapping[str, Any]) -> None:
        """Ends the page with the whole data set's scores, and with the checkpoint, input and search that gave them."""
        run = {
            **how,
            "architecture": self._settings.values(with_role(ARCHITECTURE)),
            "parts": self._settings.parts._asdict(),
            "titles": {name: title(name) for name in NAMES},
            "summary": summary,
            "notes": notes(summary) if summary else [],
        }
        self._file.write(f'],"run":{script_json(run)}}}{self._tail}')
