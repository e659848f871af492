"""The paper's scores for one response, each from 0 to 100, on tokens."""

import math
import re
import string
from collections import Counter
from typing import Dict, List, Sequence

from refnet.corpus.subsequences import common_subsequences, ngrams
from refnet.corpus.tokens import fold

Tokens = Sequence[str]
BLEU_ORDER = 4
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def _f_measure(shared: int, predicted: int, wanted: int) -> float:
    return 200 * shared / (predicted + wanted) if shared else 0.0


def bleu_counts(response: Tokens, reference: Tokens) -> List[int]:
    """What BLEU sums over a corpus: the reference's length, then for each n the n-grams, then those matched."""
    orders = range(1, BLEU_ORDER + 1)
    matched = [sum((Counter(ngrams(response, n)) & Counter(ngrams(reference, n))).values()) for n in orders]
    return [len(reference), *(max(len(response) - n + 1, 0) for n in orders), *matched]


def bleu(counts: Sequence[int]) -> float:
    """BLEU-4 without smoothing, as Moses' multi-bleu gives it."""
    reference_length, written, matched = counts[0], counts[1 : 1 + BLEU_ORDER], counts[1 + BLEU_ORDER :]
    if not all(matched):
        return 0.0
    precision = sum(math.log(right / total) for right, total in zip(matched, written)) / BLEU_ORDER
    return 100 * math.exp(precision + min(0, 1 - reference_length / written[0]))


def rouge_n(response: Tokens, reference: Tokens, n: int) -> float:
    """F1 between the two sets of n-grams."""
    ours, theirs = set(ngrams(response, n)), set(ngrams(reference, n))
    return _f_measure(len(ours & theirs), len(ours), len(theirs))


def common_subsequence_length(first: Tokens, second: Tokens) -> int:
    *_, bits = common_subsequences(first, second)
    return bin(bits).count("1")


def rouge_l(response: Tokens, reference: Tokens) -> float:
    """The F-measure of the longest common subsequence, with beta = precision / recall."""
    length = common_subsequence_length(reference, response)
    if not length:
        return 0.0
    precision, recall = length / len(response), length / len(reference)
    beta_squared = (precision / recall) ** 2
    return 100 * (1 + beta_squared) * recall * precision / (recall + beta_squared * precision)


def response_scores(response: Tokens, reference: Tokens) -> Dict[str, float]:
    """Sentence BLEU and the three ROUGE scores."""
    return {
        "bleu": bleu(bleu_counts(response, reference)),
        "rouge_1": rouge_n(response, reference, 1),
        "rouge_2": rouge_n(response, reference, 2),
        "rouge_l": rouge_l(response, reference),
    }


def _squad_words(text: str) -> List[str]:
    return _ARTICLE.sub(" ", fold(text).translate(_NO_PUNCTUATION)).split()


def _word_f1(ours: Sequence[str], theirs: Sequence[str]) -> float:
    return _f_measure(sum((Counter(ours) & Counter(theirs)).values()), len(ours), len(theirs))


def span_scores(spans: Tokens, reference_span: Tokens) -> Dict[str, float]:
    """SQuAD 1.1's F1 and exact match, which ignore case, punctuation and articles."""
    ours, theirs = _squad_words(" ".join(spans)), _squad_words(" ".join(reference_span))
    return {"f1": _word_f1(ours, theirs), "exact_match": 100.0 * (ours == theirs)}


def answer_f1(text: str, references: Sequence[str]) -> float:
    """QuAC's F1 for a turn that has an answer: the best over all references but one, averaged over which that is."""
    ours = _squad_words(text)
    best, *others = sorted((_word_f1(ours, _squad_words(reference)) for reference in references), reverse=True)
    return (best * len(others) + others[0]) / len(references) if others else best


def squad_scores(text: str, references: Sequence[str]) -> Dict[str, float]:
    """SQuAD 2.0's F1 and exact match: the best over the references. Where none has a word, no word is right."""
    ours, golds = _squad_words(text), list(filter(None, map(_squad_words, references))) or [[]]
    exact = 100.0 * (ours in golds)
    return {"squad_f1": exact or max(_word_f1(ours, gold) for gold in golds), "squad_em": exact}
