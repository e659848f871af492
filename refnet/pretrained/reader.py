"""What the pretrained encoder makes of an example. It is not trained, so it has a graph of its own, and runs once.

It reads the question joined to the background, so that each word's vector has seen the question. A word's vector is its
first piece's, from below the last layers: those have been fitted to the encoder's own task.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Callable, List, Mapping, NamedTuple, Optional, Sequence, Tuple, TypeVar

import numpy as np

from refnet.batcher import Read
from refnet.corpus.examples import context_tokens, last_turn
from refnet.corpus.marks import MARKS, QUOTED_BEFORE, TURN_MARKS, marks, turn_marks
from refnet.corpus.tokens import token_offsets
from refnet.data import Example, Examples
from refnet.pretrained import head
from refnet.pretrained.architectures import HEAD, read_config, read_weights
from refnet.pretrained.bert import Bert
from refnet.pretrained.files import AS_WRITTEN, CONFIG, WEIGHTS
from refnet.pretrained.pieces import Pieces, windows
from refnet.pretrained.sentence_marks import SENTENCE_MARKS, TOPIC_MARKS, sentence_marks, topic_marks
from refnet.pretrained.store import current_store
from refnet.progress import Progress
from refnet.runtime.cores import cores
from refnet.settings import Settings
from refnet.util import digest

_Result = TypeVar("_Result")
_AHEAD_PER_CORE = 8  # examples between two reports of progress


class _Pass(NamedTuple):
    """All that the encoder says of an example. Without a head, there are no scores and no span."""

    words: np.ndarray  # [T, D]
    question: np.ndarray  # [D]
    scores: Sequence[np.ndarray] = ()  # each word's as a start [T] and as an end [T], and no answer's [2]
    span: head.Span = head.Span(0, 0, 0, 0, -30.0)  # which declines, for a background with nothing to read


class Reader:
    """Each text is read alone and rounded to float16, so a result never depends on its batch or on the store.

    `lower_case` reads as experiments of format 2 were trained: RefNet's tokens, joined in BERT's way, with no head
    and no marks of the turn.
    `bfloat16` is on by default where it is faster. Threads may share a reader.
    """

    def __init__(
        self,
        files: Mapping[str, Path],
        settings: Settings,
        gpu: Optional[int] = None,
        lower_case: bool = False,
        bfloat16: Optional[bool] = None,
    ) -> None:
        config = read_config(files[CONFIG], str(files[CONFIG]))
        weights = read_weights(files[WEIGHTS], config)
        self._settings, self._store, self._lower_case = settings, current_store(), lower_case
        self._pieces, self._max_pieces = Pieces(files, config.vocab_size), config.max_pieces
        self.has_head = f"{HEAD}.weight" in weights and not lower_case
        width = config.hidden_size
        question = width + self.has_head * (head.QUESTION_FEATURES + TOPIC_MARKS) + (not lower_case) * TURN_MARKS
        self.widths = Read(width, question, MARKS + self.has_head * (head.WORD_FEATURES + SENTENCE_MARKS))
        layer = max(config.num_hidden_layers - (2 if self.has_head else 1), 1)
        self._bert = Bert(config, weights, layer, self.has_head, bfloat16, gpu)
        fingerprint = self._store and digest(files[name] for name in sorted(files.keys() - {AS_WRITTEN}))
        limits = settings.max_bac_enc_steps, settings.max_con_enc_steps, settings.last_turn_alone
        self._way = fingerprint, lower_case, self._bert.bfloat16, limits

    @classmethod
    def of_experiment(
        cls, files: Mapping[str, Path], settings: Settings, gpu: Optional[int] = None
    ) -> Optional["Reader"]:
        """The encoder of which an experiment keeps these files, if any, reading as it did in training."""
        return cls(files, settings, gpu, lower_case=AS_WRITTEN not in files) if files else None

    def __call__(self, examples: Sequence[Example]) -> List[Read]:
        """What RefNet gets of each example. Those that the store lacks are read, a text on each core."""
        keys = list(map(self._key, examples))
        reads = {key: self._store.get(key) for key in keys if self._store}
        new = {key: example for key, example in zip(keys, examples) if not reads.get(key)}
        for key, read in zip(new, self._on_all_cores(self._read, list(new.values()))):
            reads[key] = read
            if self._store:
                self._store.put(key, read)
        return list(filter(None, map(reads.get, keys)))

    def read_ahead(self, examples: Examples) -> None:
        """Fills the store with these examples, as far as it has room, and shows its progress."""
        store, remaining = self._store, iter(examples)
        with Progress("Reading with the encoder", len(examples), "example") as progress:
            for some in iter(lambda: list(islice(remaining, _AHEAD_PER_CORE * cores())), []):
                if not store or store.full:
                    return
                self([example for example in some if self._key(example) not in store])
                progress.advance(len(some))

    def best_spans(self, examples: Sequence[Example]) -> List[head.Span]:
        """The head's own answer to each example's last turn."""
        assert self.has_head
        return self._on_all_cores(lambda example, spread: self._pass(example, True, spread).span, examples)

    def verdict(self, question: np.ndarray, marked: np.ndarray) -> Optional[head.Verdict]:
        """The head's, if there is one, from those parts of an example's `Read`."""
        return head.verdict(question[self.widths.words :], marked[:, MARKS:]) if self.has_head else None

    def close(self) -> None:
        """The store stays open, for whoever made it to close."""
        self._bert.session.close()

    def _key(self, example: Example) -> bytes:
        content = self._way, example.background, example.source, example.context, list(example.turns)
        return hashlib.sha256(ascii(content).encode()).digest()[:16]

    @staticmethod
    def _on_all_cores(work: Callable[[Example, bool], _Result], examples: Sequence[Example]) -> List[_Result]:
        if len(examples) <= 1:
            return [work(example, True) for example in examples]
        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(work, examples, [len(examples) < cores()] * len(examples)))

    def _read(self, example: Example, spread: bool) -> Read:
        alone, context = self._settings.last_turn_alone, example.context
        asked = last_turn(example) if alone else context
        earlier = context[: len(context) - len(asked)] if alone else context
        background, asked = self._background(example), asked[-self._settings.max_con_enc_steps :]
        marked = marks(background, asked, earlier, example.source)
        words, question, scores, span = self._pass(example, alone, spread)
        if self.has_head:
            starts, ends, no_answer = scores
            of_head = head.question_features(no_answer, span.gap, starts, marked[:, QUOTED_BEFORE])
            by_sentence = sentence_marks(background, example.text, marked, head.softmax(starts))
            marked = np.concatenate([marked, head.word_features(starts, ends, span.gap), by_sentence], 1)
            question = np.concatenate([question, of_head, topic_marks(background, asked, earlier)])
        if not self._lower_case:
            question = np.concatenate([question, turn_marks(marked, background, asked)])
        return Read(words.astype(np.float16), question, marked)

    def _background(self, example: Example) -> List[str]:
        return example.background[: self._settings.max_bac_enc_steps] or [""]

    def _located(self, text: str, tokens: Sequence[str]) -> Tuple[str, List[Tuple[int, int]]]:
        """The text to read, up to the last of these tokens, and where each lies in it."""
        text = text if text and not self._lower_case else " ".join(tokens)
        offsets = token_offsets(text, tokens) or [(0, 0)]
        return text[: offsets[-1][1]], offsets

    def _question(self, example: Example, alone: bool) -> List[int]:
        """The end of the last turn or of the whole context, in pieces."""
        limit = self._settings.max_con_enc_steps
        turns = example.turns[-1:] if alone else example.turns[-limit:]
        tokens = context_tokens(turns) if turns else last_turn(example) if alone else example.context
        text, offsets = self._located(" ".join(turns), tokens)
        return self._pieces.of(text[offsets[-limit:][0][0] :]).ids[-(self._max_pieces // 2) :]

    def _pass(self, example: Example, alone: bool, spread: bool) -> _Pass:
        """A long background is read in windows. The span is from the one with the largest gap."""
        join = self._pieces.tokeniser
        middle, second_type = (join.middle[:1], 1) if self._lower_case else (join.middle, join.second_type)
        first = [join.start, *self._question(example, alone), *middle]
        text, offsets = self._located(example.source, self._background(example))
        split = self._pieces.of(text)
        vectors, scores, questions, answers = [], [], [], []
        for read, kept in windows(len(split.ids), self._max_pieces - len(first) - 1):
            second = [*split.ids[read], join.end]
            states, its_scores = self._bert(first + second, [0] * len(first) + [second_type] * len(second), spread)
            # With no pieces at all, the closing mark stands for every word.
            taken = slice(len(first) + kept.start - read.start, len(first) + max(kept.stop - read.start, 1))
            vectors.append(states[taken])
            scores.append(its_scores[taken])
            questions.append(states[: len(first)].mean(0))
            if self.has_head and split.ids:
                score, start, end = head.best_pieces(its_scores[len(first) : -1])
                gap = score - float(its_scores[0].sum())
                answers.append((gap, read.start + start, read.start + end, its_scores[0]))
        firsts, lasts = split.covering(offsets)
        found = _Pass(np.concatenate(vectors)[firsts], np.mean(questions, 0))
        if not self.has_head:
            return found
        no_answer, by_piece = its_scores[0], np.concatenate(scores)
        if answers:
            gap, start, end, no_answer = max(answers, key=lambda answer: answer[0])
            start, end = head.whole_words(text, int(split.starts[start]), int(split.ends[end]))
            touched = [number for number, token in enumerate(offsets) if token[0] < end and start < token[1]]
            found = found._replace(span=head.Span(touched[0], touched[-1], start, end, gap))
        return found._replace(scores=(by_piece[firsts, 0], by_piece[lasts, 1], no_answer))
