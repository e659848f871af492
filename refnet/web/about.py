"""What the pages say about the model. They describe it nowhere else."""

from typing import Any, Dict

from refnet.settings import Settings
from refnet.storage.saved_reader import ReaderSettings

_SUITS = (
    "The model answers with words from the document, and cannot reason or calculate. Give it plain English prose, and "
    "ask direct questions whose answers are written there."
)
_TRAINED = "It does best on text like its training data."
_LAST_TURN = "It reads only your latest question, so name what you are asking about."
_SHARE = "the share of its response that the model expects to be right"
_BETTER = "how sure the model is that answering is better than saying that it found no answer"
_RULE = "It is the mean, over the response's tokens, of a word's probability or a quote's expected F1."
_RULE_WITH_DECLINING = (
    f"It is p × F / (p × F + 1 − p), where p is the probability that the turn has an answer, and F is {_SHARE}. "
    "Answering can expect the score p × F, and declining is right with probability 1 − p."
)
_READERS_RULE = "It is 0.5 where the best span scores the same as no answer, and rises with the span's lead."


def credit(reader: str) -> str:
    """Whose answers those of `--reader` are."""
    return f"These are the answers of the encoder {reader} alone, not RefNet's."


def about(settings: Settings) -> Dict[str, Any]:
    """`confidence` says what that figure means, and `confidenceRule` how it is computed. Only a reader has `credit`."""
    reader = settings.pretrained_encoder if isinstance(settings, ReaderSettings) else ""
    declines = settings.answerability
    return {
        "name": reader or settings.model,
        "credit": reader and credit(reader),
        "suits": f"{_SUITS} {_LAST_TURN if reader else _TRAINED}",
        "parts": settings.parts._asdict(),
        "windowTokens": settings.max_bac_enc_steps,
        "minConfidence": settings.min_confidence,
        "confidence": f"Confidence, from 0 to 1, is {_BETTER if declines else _SHARE}. A sure answer can be wrong.",
        "confidenceRule": _READERS_RULE if reader else _RULE_WITH_DECLINING if declines else _RULE,
    }
