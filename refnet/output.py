"""An example with its response, as the scores and `output.jsonl` see them."""

from typing import Any, Dict, NamedTuple

from refnet.corpus.examples import last_turn
from refnet.data import Example
from refnet.responses import Response
from refnet.scoring.lines import Line
from refnet.scoring.references import gold_line
from refnet.scoring.sentence_baseline import best_sentence


def line_of(example: Example, response: Response) -> Line:
    """What the scores read."""
    tokens, spans = response.response.split(), response.spans.split()
    return gold_line(example)._replace(response=tokens, spans=spans, text=response.text, answerable=response.answerable)


def sentence_response(example: Example) -> Response:
    """The sentence baseline's."""
    tokens, text = best_sentence(example)
    return Response(text=text, quotes=[], response=tokens, spans=tokens, actions=[], score=0, tokens=[])


def is_gold_span_read(example: Example, limit: int) -> bool:
    """Whether all of the gold span lies in the background's window, and in its first `limit` tokens."""
    at_window_end = example.shortened and example.b_end == len(example.background) - 1
    cut = at_window_end and example.b_end - example.b_start + 1 < len(example.span)
    return 0 <= example.b_start <= example.b_end < limit and not cut


def _question(example: Example) -> str:
    """The context's last turn, as it was written if that is known."""
    if example.turns:
        return example.turns[-1]
    return " ".join(last_turn(example)) if example.context else ""


def _answer_fields(response: Response) -> Dict[str, Any]:
    names = ("response", "spans", "actions", "text", "score", "confidence", "answerable")
    return {**{name: getattr(response, name) for name in names}, "quotes": [q._asdict() for q in response.quotes]}


class Decoded(NamedTuple):
    example: Example
    response: Response
    scores: Dict[str, float]

    def fields(self, n_best: bool) -> Dict[str, Any]:
        """Its line of `output.jsonl`."""
        example, response = self.example, self.response
        fields = {"example_id": example.example_id, **_answer_fields(response)}
        if example.response:
            fields.update(reference=" ".join(example.response), reference_span=" ".join(example.span))
        optional = {
            "question": _question(example),
            "question_unread": response.question_unread,
            "window": response.window,
            "span_found": example.span_found,
            "reference_text": example.response_text,
            "references": example.references,
            "reference_spans": example.reference_spans,
            "squad": example.squad,
            "n_best": n_best and [_answer_fields(each) for each in (response, *response.alternatives)],
        }
        fields.update({name: value for name, value in optional.items() if value})
        if example.answerable is not None:
            fields["reference_answerable"] = example.answerable
        return {**fields, **self.scores}
