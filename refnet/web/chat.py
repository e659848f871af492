"""The page that `serve` gives for talking about a document."""

from refnet.settings import Settings
from refnet.web.assembly import frame, script_json


def chat_page(settings: Settings) -> str:
    head, tail = frame("chat", "RefNet chat", connects=True)
    facts = {
        "model": settings.model,
        "readsBackground": settings.parts.background,
        "windowTokens": settings.max_bac_enc_steps,
        "minConfidence": settings.min_confidence,
    }
    return head + script_json(facts) + tail
