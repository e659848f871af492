"""What the report and the chat say about the model. They describe it nowhere else."""

from typing import Any, Dict

from refnet.settings import Settings

_SUITS = (
    "The model answers with words from the document, and cannot reason or calculate. Give it plain English prose, and "
    "ask direct questions whose answers are written there. It does best on text like that which it was trained on."
)
_SHARE = "the share of its response that the model expects to be right"
_RULE = "It is the mean, over the response's tokens, of a word's probability or a quote's expected F1."
_RULE_WITH_DECLINING = (
    f"It is p × F / (p × F + 1 − p), where p is the probability that the turn has an answer, and F is {_SHARE}. "
    "Answering can expect the score p × F, and declining is right with probability 1 − p."
)


def about(settings: Settings) -> Dict[str, Any]:
    """`confidence` says what that figure means in plain words, and `confidenceRule` how it is computed."""
    declines = settings.answerability
    meaning = "how sure the model is that answering is better than saying that it found no answer"
    return {
        "name": settings.model,
        "suits": _SUITS,
        "parts": settings.parts._asdict(),
        "windowTokens": settings.max_bac_enc_steps,
        "minConfidence": settings.min_confidence,
        "confidence": f"Confidence, from 0 to 1, is {meaning if declines else _SHARE}. A sure answer can be wrong.",
        "confidenceRule": _RULE_WITH_DECLINING if declines else _RULE,
    }
