"""Chat logs: each of the assistant's messages is a turn, and so is a last message of the user's."""

import re
from typing import Counter, Iterator, List, NamedTuple, Optional, Tuple

from refnet.corpus.records import Record
from refnet.corpus.turns import Reading, Talk, Turn
from refnet.util import UserError

NAME = "chat logs (messages)"
_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
# What is not text, by a message's key or by a word in the type of a part of its content.
_KEYS = {"tool_calls": "tool call", "function_call": "tool call", "refusal": "refusal", "audio": "other part"}
_TYPES = {"result": "tool result", "tool": "tool call", "refusal": "refusal", "image": "image"}
_ZERO = re.compile(r"0+(\.0*)?|false")


class _Message(NamedTuple):
    role: str
    text: str
    where: str
    is_target: bool


def matches(record: Record) -> bool:
    return record.has("messages")


def _content(message: Record) -> Tuple[List[str], List[str]]:
    """A message's texts, and the kinds of its other parts."""
    others = [kind for key, kind in _KEYS.items() if message.get(key)]
    if not isinstance(message.get("content"), list):
        return [] if others and not message.get("content") else [message.text("content")], others
    texts = []
    for part in message.records("content", "part"):
        kind = (part.optional_text("type") or "text").lower()
        if part.has("text") or kind.endswith("text"):
            texts.append(part.text("text"))
        else:
            others.append(next((name for word, name in _TYPES.items() if word in kind), "other part"))
    return texts, others


def _messages(record: Record, passed_over: Counter[str]) -> Iterator[_Message]:
    """Those that have text."""
    for message in record.records("messages", "message"):
        written = message.text("role").strip().lower()
        if written not in _ROLES:
            raise UserError(f"{message.where}: `role` must be one of {', '.join(_ROLES)}, not {written[:40]!r}")
        role = _ROLES[written]
        texts, others = ([], ["tool result"]) if role == "tool" else _content(message)
        passed_over.update(others)
        if texts or not others:
            is_target = role == "assistant" and not _ZERO.fullmatch(str(message.get("weight")).strip().lower())
            yield _Message(role, "\n".join(texts), message.where, is_target)


def turns(record: Record, reading: Reading, last_only: bool = False) -> Iterator[Turn]:
    """With `last_only`, just the turn of the last message, whatever its weight."""
    record.check_size()
    messages = list(_messages(record, Counter() if reading.passed_over is None else reading.passed_over))
    system = [message.text for message in messages if message.role == "system"]
    spoken = [message for message in messages if message.role != "system"]
    if not (system or record.has("background")):
        raise UserError(f"{record.where}: there is no background: give a system message, or a `background` key")
    if not spoken:
        raise UserError(f"{record.where}: `messages` has no text of the user's or the assistant's")
    background = record.text("background") if record.has("background") else "\n\n".join(system)

    name, last = record.optional_text("example_id") or record.optional_text("id"), spoken[-1]
    count = sum(message.role == "assistant" for message in spoken) + (last.role == "user")
    talk, number = Talk(), 0

    def turn(where: str, number: int) -> Turn:
        example_id: Optional[str] = f"{name}#{number}" if name and count > 1 else name
        return Turn(where, background, talk.context(), example_id=example_id)

    for message in spoken:
        number += message.role == "assistant"
        if message.role == "assistant" and (message is last if last_only else message.is_target):
            yield turn(message.where, number).answered([message.text] * message.is_target, keep=False)
        talk.add(message.text)
    if last.role == "user":
        yield turn(last.where, count)
