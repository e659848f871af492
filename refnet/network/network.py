"""The whole network, from ids to probabilities. It knows no session, placeholder or worker.

Shapes: B rows, T background tokens, J context tokens, K decoder steps, C candidate words, H hidden.
"""

from typing import NamedTuple, Tuple

from refnet.backend import tf
from refnet.batcher import Text
from refnet.corpus.vocabulary import STOP, UNK
from refnet.hybrid_decoder import HybridDecoder, Sources, SpanHead, State, WordHead, hybrid_decoder
from refnet.network.encoder import encode
from refnet.network.layers import small_variable
from refnet.settings import Settings


class Memory(NamedTuple):
    """All that the decoder and its heads read of an encoded batch."""

    background: tf.Tensor  # [B, T], extended ids
    m: tf.Tensor  # [B, T, 2H]
    q: tf.Tensor  # [B, J, 2H]
    span_keys: tf.Tensor  # [B, T, 2H]
    sources: Sources


class Decision(NamedTuple):
    """What the heads read of a decoder state: [B, ...] at one step, or [B, K, ...] at all."""

    switch: tf.Tensor  # p_predict, p_copy, p_ref
    output: tf.Tensor  # o
    attention: tf.Tensor  # on the background


class Network:
    """Makes the variables, and encodes a batch into `memory`."""

    def __init__(self, background: Text, context: Text, settings: Settings) -> None:
        self._settings = settings
        with tf.variable_scope("seq2seq", use_resource=False):
            self._embedding = small_variable("embedding/embedding", (settings.vocab_size, settings.emb_dim), settings)
            self.encoding = encoding = encode(background, context, self._embed, settings)
            self._decoder, self._words, self._spans = HybridDecoder(settings), WordHead(settings), SpanHead(settings)
        sources = self._decoder.sources(encoding)
        self.memory = Memory(background.ids, encoding.m, encoding.q, self._spans.keys(encoding.m), sources)

    def _embed(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._embedding, tf.where(ids < self._settings.vocab_size, ids, tf.fill(tf.shape(ids), UNK)))

    def start(self, attend: bool) -> State:
        """The decoder before its first step."""
        return self._decoder.start(self.encoding.first_state, self.memory.sources, attend)

    def step(self, state: State, tokens: tf.Tensor, memory: Memory) -> State:
        """Feeds one token [B] to each row."""
        return self._decoder.step(state, self._decoder.word_inputs(self._embed(tokens[:, None]))[:, 0], memory.sources)

    def decide(self, state: State, memory: Memory) -> Decision:
        """The decision after one step."""
        switch, output = self._decoder.read_out(State(*(part[:, None] for part in state)), memory.m, memory.q)
        return Decision(switch[:, 0], output[:, 0], state.background_attention)

    def teacher_forced(self, inputs: Text) -> Decision:
        """The decisions [B, K, ...] after each token of whole responses."""
        memory, word_inputs = self.memory, self._decoder.word_inputs(self._embed(inputs.ids))
        states = hybrid_decoder(self._decoder, self.start(attend=False), memory.sources, word_inputs, inputs.lengths)
        return Decision(*self._decoder.read_out(states, memory.m, memory.q), states.background_attention)

    def word_probability(self, words: tf.Tensor, decision: Decision, background: tf.Tensor) -> tf.Tensor:
        """P(w) of one word [B] a row."""
        logits = self._words.logits(decision.output)
        parts = self._words.probabilities(words[:, None], logits, decision.switch, decision.attention, background)
        return tf.add(*parts)[:, 0]

    def likely_words(self, top: tf.Tensor, decision: Decision, memory: Memory) -> Tuple[tf.Tensor, ...]:
        """Words [B, C], with repeats: STOP, and at least the `top` likeliest. Then their predicted and copied parts."""
        # A word outside the background can only be predicted, so these candidates hold the likeliest.
        logits = self._words.logits(decision.output)
        likeliest = tf.nn.top_k(logits, tf.minimum(top, self._settings.vocab_size)).indices
        words = tf.concat([tf.fill([tf.shape(logits)[0], 1], STOP), likeliest, memory.background], 1)
        return (
            words,
            *self._words.probabilities(words, logits, decision.switch, decision.attention, memory.background),
        )

    def point(self, output: tf.Tensor, memory: Memory) -> Tuple[tf.Tensor, tf.Tensor]:
        """The distributions [B, T] of a span's start and end, from o [B, H]."""
        return self._spans.point(output, memory.span_keys, memory.m, memory.sources.background.mask)
