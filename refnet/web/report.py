"""`report.html`: each response, and why the model gave it.

Places in a text are ranges of code points, and probabilities are whole thousandths. A figure is rounded either here,
to the digits that the page shows, or there, and never in both.
"""

from typing import Any, Dict, List, Mapping, NamedTuple, Sequence, TextIO, Tuple

from refnet.corpus.tokens import fold, straighten, token_offsets
from refnet.data import Example
from refnet.output import is_gold_span_read
from refnet.responses import Response
from refnet.scoring.lines import right_answers
from refnet.scoring.scorer import NAMES, cautions, notes, title
from refnet.settings import ARCHITECTURE, Settings, with_role
from refnet.web.about import about
from refnet.web.assembly import frame, script_json, shown_scores

Range = Tuple[int, int]
_SCRIPTS = ["search.js", "verdicts.js", "listing.js", "explanation.js", "card.js"]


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


def _written(response: Response) -> Tuple[str, Sequence[Range]]:
    """The text to show, and each token's place in it."""
    words = [token.word for token in response.tokens]
    folded = [fold(word) for word in words]
    if straighten("".join(fold(response.text).split())) == straighten("".join(folded)):
        return response.text, token_offsets(response.text, folded)
    return response.response, token_offsets(response.response, words)  # a capital changed its letter, as "ﬁ" to "FI"


def _actions(response: Response, in_text: Sequence[Range], background: _Background, offset: int) -> List[Any]:
    """Each as [origin's initial, switcher, tokens, a quote's source], and a token as [start, end, *attention].

    The attention is a start, an end and a weight for each of the strongest places.
    """
    offsets, tokens = background.offsets, []
    for token, written in zip(response.tokens, in_text):
        numbers = list(written)
        for place, weight in token.attention:
            numbers += (*offsets[place], round(1000 * weight))
        tokens.append(numbers)
    actions, done, quoted = [], 0, ((quote.start - offset, quote.end - offset) for quote in response.quotes)
    for choice in response.actions:
        if done < len(tokens):  # STOP writes no token
            first, source = response.tokens[done], [next(quoted)] if isinstance(choice, list) else []
            length = choice[1] - choice[0] + 1 if source else 1
            switch = [round(1000 * probability) for probability in first.switch]
            actions.append([first.origin[0], switch, tokens[done : done + length], *source])
            done += length
    return actions


def _readers_actions(response: Response, offset: int) -> List[Any]:
    """An answer head may quote a part of a token, so its quote is shown whole, as one token."""
    return [["q", [], [[0, len(text)]], [start - offset, end - offset]] for text, start, end, _ in response.quotes]


def _turns_read(example: Example, limit: int) -> Sequence[str]:
    """The context's last turns, back to the one in which the model starts to read."""
    read = example.context[-limit:]
    if not example.turns or len(read) == len(example.context):
        return example.turns or [" ".join(read)]
    first, letters = len(example.turns), len("".join(read))
    while first and letters > 0:
        first -= 1
        letters -= len("".join(example.turns[first].split()))
    return example.turns[first:]


def _gold(example: Example, background: _Background, partly_read: bool) -> Dict[str, Any]:
    """Where the gold span lies, its words if they are not all there, and whether that is because of a window."""
    length = len(background.offsets)
    unread = not is_gold_span_read(example, length) and " ".join(example.span)
    return {
        "gold": 0 <= example.b_start < length and background.range(example.b_start, example.b_end),
        "goldUnread": unread,
        "goldOutside": bool(unread and partly_read),
    }


class Report:
    """Writes the page as examples arrive. The page's script makes elements only for those on show."""

    def __init__(self, file: TextIO, settings: Settings) -> None:
        self._file, self._settings, self._model, self._separator = file, settings, about(settings), ""
        self._latest: Tuple[str, Sequence[str]] = ("", [])
        self._background = _Background("", [])
        head, self._tail = frame("report", "RefNet report", _SCRIPTS)
        file.write(head + '{"examples":[')

    def add(self, example: Example, response: Response, scores: Mapping[str, float]) -> None:
        """Adds an example with its response and that response's own scores."""
        settings, best = self._settings, response.withheld or response
        read = example.text, example.background[: settings.max_bac_enc_steps]
        entry: Dict[str, Any] = {"id": example.example_id}
        if read != self._latest:  # turns of one conversation often share it, and then only the first has it
            self._latest, self._background = read, _Background.of(*read)
            entry["background"] = self._background.text
        entry.update(
            turns=_turns_read(example, settings.max_con_enc_steps),
            references=right_answers(example.response_text or " ".join(example.response or ()), example.references),
            responses=[self._response(each, example) for each in (best, *best.alternatives)],
            scores=shown_scores(scores, NAMES),
        )
        optional = {
            **_gold(example, self._background, response.window is not None),
            "declined": not response.answerable,
            "window": response.window,
            "contextTokens": len(example.context) > settings.max_con_enc_steps and len(example.context),
            "unanswerable": example.answerable is False,
            "trained": scores.get("also_in_training") and any(name in scores for name in NAMES),
        }
        entry.update({name: value for name, value in optional.items() if value})
        self._file.write(self._separator + script_json(entry))
        self._separator = ",\n"

    def _response(self, response: Response, example: Example) -> Dict[str, Any]:
        if self._model["credit"]:
            text, actions = response.text, _readers_actions(response, example.source_start)
        else:
            text, in_text = _written(response)
            actions = _actions(response, in_text, self._background, example.source_start)
        return {"text": text, "score": round(response.score, 2), "confidence": response.confidence, "actions": actions}

    def finish(self, summary: Mapping[str, Any], how: Mapping[str, Any]) -> None:
        """Ends the page with the whole data set's scores, and with the checkpoint, input and search that gave them."""
        said, warned = (notes(summary), cautions(summary)) if summary else ([], [])
        said += ["No scored turn was also in training."] * (summary.get("also_in_training") == 0)
        run = {
            **how,
            "architecture": self._settings.values(with_role(ARCHITECTURE)),
            "model": self._model,
            "titles": {name: title(name) for name in NAMES},
            "summary": summary,
            "notes": [note for note in said if note not in warned],
            "cautions": warned,
        }
        self._file.write(f'],"run":{script_json(run)}}}{self._tail}')
