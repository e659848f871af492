"""The page that `serve` gives for talking about a document."""

from refnet.scoring.pages.assembly import frame, script_json
from refnet.settings import Settings


def chat_page(settings: Settings) -> str:
    head, tail = frame("chat", "RefNet chat", connects=True)
    facts = {
        "model": settings.model,
        "readsBackground": settings.parts.background,
        "windowTokens": settings.max_bac_enc_steps,
        "minConfidence": settings.min_confidence,
    }
    return head + script_json(facts) + tail
