"""What became of a split's examples, and what in them the model cannot work with."""

import math
import re
from collections import defaultdict
from itertools import chain
from typing import Any, Counter, Dict, Iterable, Iterator, List, Optional

from refnet.corpus.examples import convert, last_turn
from refnet.corpus.passages import fitted, passages
from refnet.corpus.turns import Turn
from refnet.corpus.vocabulary import UNK, Vocab
from refnet.data import Example
from refnet.settings import Settings
from refnet.util import UserError, abridged, counted, log

_SAMPLED_EXAMPLES = 1000
_MOST_UNKNOWN, _MOST_UNTOKENISED = 0.45, 0.03  # shares of all tokens
_UNTOKENISED = re.compile(r"[A-Z]|[a-z]{4}[,.!?]$")
_TURNS_READ_WHOLE, _LONGEST_CONTEXT = 0.99, 500  # a share of the last turns; tokens
_LONGEST_WORD = 25  # letters
_SYLLABLE, _SYLLABLE_LETTERS = re.compile("[\u3040-\u309f\u3400-\u9fff]"), 4  # hiragana and Chinese characters


def _letters(token: str) -> int:
    return len(token) + (_SYLLABLE_LETTERS - 1) * len(_SYLLABLE.findall(token))


def _is_unspaced(tokens: List[str]) -> bool:
    """Whether most of the text is in tokens that are too long to be words. Web addresses do not count."""
    long = (token for token in tokens if len(token) * _SYLLABLE_LETTERS > _LONGEST_WORD and "/" not in token)
    unspaced = sum(size for size in map(_letters, long) if size > _LONGEST_WORD)
    return bool(unspaced) and 2 * unspaced > _letters("".join(tokens))


class Tally:
    """Takes turns or stored examples, and hands them on as the model will read them.

    Only `training` examples are ever left out, or scores would not compare.
    """

    def __init__(self, name: str, settings: Settings, training: bool = False) -> None:
        self.name, self._settings, self._training = name, settings, training
        self.kept = self.unanswerable = self.spans = self.shortened = self.bare = 0
        self.long_responses = self.lost_spans = self.long_spans = 0
        self.ids: List[str] = []  # of the examples that are to be scored
        self.passed_over: Counter[str] = Counter()  # for `Reading`
        self.prepared_limit = 0  # of stored examples' backgrounds, if known
        self._unspaced = 0
        self._last_turns: Counter[int] = Counter()  # by their number of tokens
        self._span_ranks: Counter[int] = Counter()  # the first passage that holds the span, from 1; 0 for none
        self._notes: Dict[str, int] = Counter()
        self._named: Dict[str, List[str]] = defaultdict(list)
        self._words: Counter[str] = Counter()

    def raw(self, turn: Turn) -> Optional[Example]:
        """A turn's example, unless it is left out."""
        example, span_problem = convert(turn, self._settings.max_bac_enc_steps, self._training)
        return self._count(example, f"{turn.example_id} ({turn.where})", span_problem)

    def stored(self, examples: Iterable[Example]) -> Iterator[Example]:
        """A user's own background is a passage, so a lower limit chooses again within it. Others are cut later."""
        for example in examples:
            if example.is_own:
                example = fitted(example, self._settings.max_bac_enc_steps, self._training)
            if self._count(example, example.example_id):
                yield example

    def _count(self, example: Example, name: str, span_problem: Optional[str] = None) -> Optional[Example]:
        settings, limit = self._settings, self._settings.max_bac_enc_steps
        flaw = (example.training_flaw() or span_problem) if self._training else None
        if flaw:
            self._named[f"left out, {flaw}"].append(name)
            return None
        if span_problem:
            self._named[f"kept without a span label, {span_problem}"].append(name)
        if not example.background:
            self._named["with an empty background"].append(name)
        if example.answerable is False:
            self.unanswerable += 1
            self._notes["unanswerable"] += 1
        elif example.response is None:
            self._notes["without a `response`, so not scored"] += 1
        if example.shortened:
            self._notes[f"shortened to the passage of up to {limit} tokens that best matches the last turn"] += 1
        if example.shortened and example.r_start >= 0 and not self._training:
            ranks = (rank for rank, passage in enumerate(passages(example), 1) if passage.b_start >= 0)
            self._span_ranks[next(ranks, 0)] += 1
        if example.is_own:
            self._last_turns[len(last_turn(example))] += 1
        if len(example.background) > limit:
            self._notes[f"cut to their first {limit} background tokens (--max_bac_enc_steps)"] += 1
        if example.span_found:
            self._notes["given a span by search" if example.span else "with no run worth quoting"] += 1
        self.long_responses += len(example.response or ()) > settings.max_dec_steps
        self.lost_spans += example.r_start >= settings.max_dec_steps
        self.long_spans += example.r_end - example.r_start > settings.max_span_len
        self.spans += example.b_start >= 0
        self.shortened += example.shortened
        self._unspaced += self._training and _is_unspaced(example.background)
        self.bare += bool(example.background) and not example.source
        self.kept += 1
        if not self._training:
            self.ids.append(example.example_id)
        if self.kept <= _SAMPLED_EXAMPLES:
            self._words.update(chain(example.background[:limit], example.context))
        return example

    def refuse_unspaced(self) -> None:
        """A model would learn to quote whole sentences as words."""
        if 2 * self._unspaced > self.kept:
            raise UserError(
                f"{self._unspaced:,} of {counted(self.kept, 'background')} in {self.name} are mostly without spaces "
                "between their words, and RefNet finds words by their spaces. Segment the text first, with a space "
                "after each word"
            )

    def fit_context(self) -> int:
        """Raises the context's limit until it holds nearly all last turns of a user's own data, and returns it."""
        lengths = sorted(self._last_turns.elements()) or [0]
        needed = min(lengths[math.ceil(_TURNS_READ_WHOLE * len(lengths)) - 1], _LONGEST_CONTEXT)
        if needed > self._settings.max_con_enc_steps:
            self._settings = self._settings.replace(max_con_enc_steps=needed)
            log.info(f"The turns in {self.name} are long, so --max_con_enc_steps={needed}")
        return self._settings.max_con_enc_steps

    def report(self) -> Dict[str, Any]:
        """Logs the counts, and returns them with every name."""
        log.info(f"{self.name}: {counted(self.kept, 'example')}")
        for note, count in self._notes.items():
            log.info(f"  {count:,} {note}")
        for reason, names in self._named.items():
            log.warning(f"  {len(names):,} {reason}: {abridged(names)}")
        if self._span_ranks:
            best, total = self._span_ranks[1], sum(self._span_ranks.values())
            few = total - self._span_ranks[0]
            log.info(
                f"  {best:,} of {total:,} spans lie in the best passage, and {few:,} in those that an encoder reads"
            )
        if self.passed_over:
            kinds = ", ".join(counted(count, kind) for kind, count in self.passed_over.items())
            log.info(f"  passed over in the input, as they are not the conversation's text: {kinds}")
        passed_over = {f"{kind}s passed over": count for kind, count in self.passed_over.items()}
        return {"examples": self.kept, **self._notes, **self._named, **passed_over}

    def warn(self, vocab: Optional[Vocab]) -> None:
        """Says what does not fit the model's limits or its vocabulary. It may be meant, so the run goes on."""
        settings, of_all = self._settings, f"of {self.kept:,} in {self.name}"
        if self.long_responses:
            log.warning(
                f"{counted(self.long_responses, 'response')} {of_all} will be cut at "
                f"--max_dec_steps={settings.max_dec_steps}, which loses {counted(self.lost_spans, 'span')}. "
                "Raise it to keep them"
            )
        if self.long_spans:
            log.warning(
                f"{counted(self.long_spans, 'span')} {of_all} cannot be quoted whole: "
                f"raise --max_span_len from {settings.max_span_len}"
            )
        cut = sum(count for length, count in self._last_turns.items() if length > settings.max_con_enc_steps)
        if cut:
            log.warning(
                f"{counted(cut, 'last turn')} {of_all} will be read only from the end, as far as "
                f"--max_con_enc_steps={settings.max_con_enc_steps}. The longest has {max(self._last_turns):,} tokens"
            )
        if self.shortened and 0 < self.prepared_limit < settings.max_bac_enc_steps:
            log.warning(
                f"{counted(self.shortened, 'background')} {of_all} will stay shortened, as prepared. "
                f"To read more, use the raw text with --max_bac_enc_steps={settings.max_bac_enc_steps}"
            )
        if self.bare and settings.pretrained_encoder:
            log.warning(
                f"{self.bare:,} examples {of_all} are only tokens, so the encoder's model cannot see their lines or "
                "turns. It answers better if it is trained on the raw text, and then given the raw text"
            )
        if vocab is None:  # as for an encoder that answers alone
            return
        words, total = self._words, max(sum(self._words.values()), 1)
        unknown = sum(words[word] for word, index in zip(words, vocab.ids(words)) if index == UNK) / total
        share = f"{unknown:.0%} of the words in {self.name} are unknown to the vocabulary"
        if sum(words[word] for word in words if _UNTOKENISED.search(word)) / total > _MOST_UNTOKENISED:
            log.warning(f"{share}, and its text looks as if it was never tokenised. Use --mode=prepare on the raw text")
        elif unknown > _MOST_UNKNOWN:
            log.warning(f"{share}. Its training data was small or of another kind, or --vocab_size is too low")
