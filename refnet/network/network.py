"""The whole network, from ids to probabilities. It knows no session, placeholder or worker.

`Settings.parts` says which parts a model has: RefNet has all, and each baseline some.

Shapes: B rows, T background tokens, K decoder steps, C candidate words, H hidden.
"""

from typing import NamedTuple, Optional, Tuple, Union

from refnet.attention_util import padding_scores, weighted_sum
from refnet.backend import tf
from refnet.batcher import Text
from refnet.corpus.vocabulary import UNK
from refnet.hybrid_decoder import Decision, HybridDecoder, NoDecoder, Source, SpanHead, SpanSource, State, WordHead
from refnet.network.encoder import EncodedText, Inputs, encode
from refnet.network.layers import dropout, project, seeded_by_name, small_variable
from refnet.network.packed import Packed
from refnet.network.recurrence import recurrence_for
from refnet.network.teacher_forcing import teacher_forced
from refnet.settings import Settings

ANSWERABILITY = "answerability"  # the scope of that head
_USAGE_PRIOR, _USAGE_SCALE = -1.5, 3.0  # a response takes about one word in five; m is small


class Memory(NamedTuple):
    """All that the decoder and its heads read of an encoded batch. A part that the model lacks has an empty tuple."""

    background: tf.Tensor  # [B, T], extended ids
    sources: Tuple[Source, ...]
    span_source: Tuple[SpanSource, ...]


def _mean(text: EncodedText) -> tf.Tensor:
    return weighted_sum(tf.nn.softmax(padding_scores(text.mask)), text.values)


def _usage_logits(m: tf.Tensor) -> tf.Tensor:
    """The log-odds [B, T] that the response takes each word."""
    return _USAGE_PRIOR + _USAGE_SCALE * project(m, tf.get_variable("usage/w", [m.shape[2], 1]))[:, :, 0]


class Network:
    """Makes the variables, and encodes a batch into `memory`. In training it is given the number of the `step`."""

    def __init__(
        self, inputs: Inputs, settings: Settings, step: Optional[tf.Tensor] = None, on_gpu: bool = False
    ) -> None:
        self._settings, parts, drop = settings, settings.parts, dropout(step, settings)
        with tf.variable_scope("seq2seq", use_resource=False, custom_getter=seeded_by_name):
            self._embedding = small_variable("embedding/embedding", (settings.vocab_size, settings.emb_dim), settings)
            recurrence = recurrence_for(settings.hidden_dim, on_gpu, training=step is not None)
            encoding = encode(inputs, self._embed, drop, settings, recurrence)
            self._decoder: Union[HybridDecoder, NoDecoder] = HybridDecoder(settings) if parts.words else NoDecoder()
            if parts.words:
                self._words = WordHead(settings)
            if parts.spans:
                self._spans = SpanHead(settings)
            texts = tuple(text._replace(values=drop(text.values)) for text in encoding.texts)
            self.encoding = encoding._replace(texts=texts)
            span_source = (self._spans.source(*texts[0]),) if parts.spans else ()
            self.memory = Memory(inputs.background.ids, self._decoder.sources(self.encoding), span_source)
            if settings.learns_usage:
                self.usage_logits = _usage_logits(texts[0].values)
            if settings.answerability:
                question = drop(inputs.read.question) if inputs.read else _mean(texts[-1])
                self.answerable_logit = self._answerable_logit(question)

    def _answerable_logit(self, question: tf.Tensor) -> tf.Tensor:
        """The log-odds [B] that there is an answer, from the question and the place where a quote would start."""
        background, h = self.encoding.texts[0], self.encoding.first_state.h
        quotes = self._settings.parts.spans
        place = weighted_sum(self.point(h, self.memory)[0], background.values) if quotes else _mean(background)
        features = tf.concat([place, question], 1)
        with tf.variable_scope(ANSWERABILITY, initializer=tf.zeros_initializer()):
            w, v = tf.get_variable("w", [features.shape[1], 1]), tf.get_variable("v", [1])
        return tf.nn.xw_plus_b(features, w, v)[:, 0]

    def _embed(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._embedding, tf.where(ids < self._settings.vocab_size, ids, tf.zeros_like(ids) + UNK))

    def start(self, attend: bool) -> State:
        """The decoder before its first step."""
        return self._decoder.start(self.encoding.first_state, self.memory.sources, attend)

    def step(self, state: State, tokens: tf.Tensor, memory: Memory) -> Tuple[State, Decision]:
        """Feeds one token [B] to each row."""
        return self._decoder.step(state, self._embed(tokens), memory.sources)

    def teacher_forced(self, inputs: Text) -> Decision:
        """The decisions [B, K, ...] after each token of whole responses."""
        decoder, first, length = self._decoder, self.start(attend=False), tf.shape(inputs.ids)[1]
        if isinstance(decoder, NoDecoder):
            _, always = self.step(first, inputs.ids[:, 0], self.memory)
            return Decision(*(tf.tile(part[:, None], [1, length, 1]) for part in always))
        packed = Packed(inputs.lengths, length)
        words = packed.pack(self._embed(inputs.ids))
        steps = teacher_forced(decoder.cell, first, self.memory.sources, words, packed)
        return Decision(*map(packed.unpack, decoder.read_out(steps)))

    def word_probability(self, words: tf.Tensor, decision: Decision, background: tf.Tensor) -> tf.Tensor:
        """P(w) of one word [B] a row."""
        return self._words.probability(words, decision, background)

    def likely_words(self, top: tf.Tensor, decision: Decision, memory: Memory) -> Tuple[tf.Tensor, ...]:
        """Each row's `WordHead.likeliest`."""
        return self._words.likeliest(top, decision, memory.background)

    def guess_word(self, common: int, decision: Decision, memory: Memory) -> tf.Tensor:
        """Each row's `WordHead.guess`."""
        return self._words.guess(common, decision, memory.background)

    def point(self, output: tf.Tensor, memory: Memory) -> Tuple[tf.Tensor, tf.Tensor]:
        """The distributions [B, T] of a span's start and end, from o [B, H]."""
        return self._spans.point(output, *memory.span_source)
