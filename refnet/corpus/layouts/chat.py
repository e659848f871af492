"""Chat logs: each of the assistant's messages is a turn, and so is a last message of the user's."""

from typing import Iterator, List

from refnet.corpus.records import Record
from refnet.corpus.turns import Reading, Turn
from refnet.util import UserError

NAME = "chat logs (messages)"
_ROLES = ("system", "user", "assistant")


def matches(record: Record) -> bool:
    return record.has("messages")


def _content(message: Record) -> str:
    """Text, or a list of parts that each have `text`."""
    if isinstance(message.get("content"), list):
        return "\n".join(part.text("text") for part in message.records("content", "part"))
    return message.text("content")


def _role(message: Record) -> str:
    role = message.text("role").strip().lower()
    if role not in _ROLES:
        raise UserError(f"{message.where}: `role` must be one of {', '.join(_ROLES)}, not {role[:40]!r}")
    return role


def turns(record: Record, _: Reading) -> Iterator[Turn]:
    record.check_size()
    messages = [(_role(message), _content(message), message.where) for message in record.records("messages", "message")]
    system = [text for role, text, _ in messages if role == "system"]
    spoken = [message for message in messages if message[0] != "system"]
    if not (system or record.has("background")):
        raise UserError(f"{record.where}: there is no background: give a system message, or a `background` key")
    if not spoken:
        raise UserError(f"{record.where}: `messages` has no message of the user's or the assistant's")
    background = record.text("background") if record.has("background") else "\n\n".join(system)

    found: List[Turn] = []
    said: List[str] = []
    for role, text, where in spoken:
        if role == "assistant":
            found.append(Turn(where, background, list(said)).answered([text], keep=False))
        said.append(text)
    if role == "user":
        found.append(Turn(where, background, said))
    name = record.optional_text("example_id") or record.optional_text("id")
    for number, turn in enumerate(found, 1):
        yield turn._replace(example_id=f"{name}#{number}" if name and len(found) > 1 else name)
