"""The page that `serve` gives for talking about a document."""

from refnet.corpus.records import MAX_RECORD_CHARACTERS
from refnet.settings import Settings
from refnet.web.about import about
from refnet.web.assembly import frame, script_json

# Model-written, about a town that does not exist.
_SAMPLE = {
    "name": "Sample: an invented town",
    "background": (
        "Norwenby is a small town. The town lies on the river Selwen. It was founded in 1642 by a weaver named Elgar. "
        "It is known for its smoked cheese. Today it has about 4,200 inhabitants. A fair is held every June in "
        "Rosquin Square. Most travellers arrive on the night ferry."
    ),
    "suggestions": ["What is it known for?", "How many people live there?"],
}


def chat_page(settings: Settings) -> str:
    head, tail = frame("chat", "RefNet chat", ["talk.js", "files.js", "document.js"], connects=True)
    return head + script_json({"model": about(settings), "sample": _SAMPLE, "limit": MAX_RECORD_CHARACTERS}) + tail
