"""The hybrid decoder: its step, the switcher, and the word and span heads. Forward maths only.

Training, greedy search and beam search all go through `step`. An edit to it is differentiated like any other.

Shapes: B rows, T background tokens, J context tokens, K decoder steps, C candidate words,
E embedding, H hidden, V vocabulary.
"""

from functools import partial
from typing import Any, Callable, NamedTuple, Sequence, Tuple

from refnet.attention_util import additive_scores, luong_scores, padding_scores, weighted_sum
from refnet.backend import tf
from refnet.batcher import Text
from refnet.corpus.vocabulary import STOP
from refnet.kernels.arrays import product_in_halves, project, sum_by_key, take
from refnet.kernels.scan import scan
from refnet.network.encoder import EncodedText, Encoding, LstmState, embed
from refnet.network.layers import cell_variables, small_variable, width
from refnet.settings import Settings

PREDICT, COPY, REFER = range(3)  # the switcher's columns
_DECODER = "hybrid_decoder/attention_decoder"  # scopes and variables have the published code's names


class Source(NamedTuple):
    """What an attention or a pointer reads of a text."""

    values: tf.Tensor  # [B, T, 2H]: m or q
    keys: tf.Tensor  # the values times W_h, W_q or W_b
    padding: tf.Tensor  # [B, T], added to the scores


class Memory(NamedTuple):
    """All that the decoder and its heads read of an encoded batch. A part that the model lacks has no source."""

    background: tf.Tensor  # [B, T], extended ids
    attended: Sequence[Source]  # the background and the context
    pointed: Sequence[Source]  # the background


class State(NamedTuple):
    """What one step hands to the next. Nothing outside this file looks into it."""

    c: tf.Tensor  # [B, H]
    h: tf.Tensor  # [B, H]
    attended: tf.Tensor  # [B, 4H]: [cb; cq]
    coverage: Any = ()  # [B, T]: the sum of the attention so far, if the model has coverage


class Decision(NamedTuple):
    """What the heads and the losses read: [B, ...] at one step, or [B, K, ...] at all."""

    switch: tf.Tensor  # p_predict, p_copy, p_ref
    output: tf.Tensor  # o
    attention: tf.Tensor  # a, on the background. It has no positions if the decoder does not attend to that
    coverage: Any = ()  # before this step


def memory_of(background: Text, encoding: Encoding, settings: Settings) -> Memory:
    """Computes once what no step changes."""
    parts, size = settings.parts, 2 * settings.hidden_dim

    def source(text: EncodedText, name: str, shape: Sequence[int], keyed: bool = True) -> Source:
        keys = project(text.values, tf.reshape(tf.get_variable(name, shape), [size, size])) if keyed else text.values
        return Source(text.values, keys, padding_scores(text.mask))

    texts = zip(encoding.texts, ("W_h", "W_q") if parts.background else ("W_q",)) if parts.words else ()
    additive = settings.attention == "additive"
    attended = [source(text, f"{_DECODER}/{name}", [1, 1, size, size], additive) for text, name in texts]
    pointed = [source(encoding.texts[0], "reference_decoding/W_b", [size, size])] if parts.spans else []
    return Memory(background.ids, attended, pointed)


def _linear(scope: str, inputs: Sequence[tf.Tensor], size: int) -> tf.Tensor:
    joined = tf.concat(inputs, 1)
    matrix = tf.get_variable(f"{scope}Linear/Matrix", [width(joined), size])
    bias = tf.get_variable(f"{scope}Linear/Bias", [size], initializer=tf.zeros_initializer())
    return tf.nn.xw_plus_b(joined, matrix, bias)


def _lstm(x: tf.Tensor, state: State, settings: Settings) -> LstmState:
    weights = cell_variables("lstm_cell", (width(x) + width(state.h), 4 * width(state.h)), settings)
    i, j, f, o = tf.split(tf.nn.xw_plus_b(tf.concat([x, state.h], 1), *weights), 4, 1)
    c = state.c * tf.sigmoid(f + 1) + tf.sigmoid(i) * tf.tanh(j)
    return LstmState(c, tf.sigmoid(o) * tf.tanh(c))


def _attention(scope: str, v: str, limit: int, source: Source, s: LstmState, settings: Settings) -> tf.Tensor:
    """The weights [B, T or J] on a text of at most `limit` tokens."""
    if settings.attention == "luong":
        with tf.variable_scope(scope):
            scores = luong_scores(source.keys, s.h, limit if settings.position_bias else None)
    else:
        size = width(source.keys)
        scores = additive_scores(source.keys, _linear(f"{scope}/", s, size), tf.get_variable(v, [size]))
    return tf.nn.softmax(scores + source.padding)


def _attend(s: LstmState, memory: Memory, coverage: Any, settings: Settings) -> Tuple[tf.Tensor, tf.Tensor]:
    """[cb; cq], and the attention a on the background."""
    m, q = memory.attended[0], memory.attended[-1]
    cq = weighted_sum(_attention("context_attention", "v_q", settings.max_con_enc_steps, q, s, settings), q.values)
    if not settings.parts.background:
        return cq, cq[:, :0]
    if settings.coverage:  # See, Liu and Manning (2017). w_c starts at zero, so a parent without it is not disturbed
        w_c = tf.get_variable("w_c", [width(m.keys)], initializer=tf.zeros_initializer())
        m = m._replace(keys=m.keys + coverage[:, :, None] * w_c)
    a = _attention("background_attention", "v", settings.max_bac_enc_steps, m, s, settings)
    return tf.concat([weighted_sum(a, m.values), cq], 1), a


def first_state(s: LstmState, memory: Memory, attend: bool, settings: Settings) -> State:
    """The state before the first step. The paper attends from it in decoding but not in training."""
    if not settings.parts.words:
        return State(s.h, s.h, s.h)
    coverage = tf.zeros_like(memory.background, tf.float32) if settings.coverage else ()
    with tf.variable_scope(_DECODER):
        attended, _ = _attend(s, memory, coverage, settings)
    return State(s.c, s.h, attended if attend else tf.fill([tf.shape(s.h)[0], width(attended)], 0.0), coverage)


def step(state: State, word: tf.Tensor, memory: Memory, settings: Settings) -> Tuple[State, Decision]:
    """Feeds one word's embedding [B, E] to each row."""
    parts = settings.parts
    if not parts.words:  # a model that only quotes has no decoder: its first state is o
        return state, Decision(_always(REFER, state.h), state.h, state.h[:, :0])
    with tf.variable_scope(_DECODER):
        x = _linear("", [word, state.attended], settings.emb_dim)
        c, h = s = _lstm(x, state, settings)
        attended, a = _attend(s, memory, state.coverage, settings)
        output = _linear("AttnOutputProjection/", [h, attended], settings.hidden_dim)
        switch, actions = _always(PREDICT, h), 1 + parts.copies + parts.spans  # a baseline has the first one or two
        if actions > 1:
            switch = tf.nn.softmax(_linear("calculate_switcher/", [attended, c, h, x], actions))
            switch = tf.pad(switch, [[0, 0], [0, 3 - actions]])
    coverage = state.coverage + a if settings.coverage else ()
    return State(c, h, attended, coverage), Decision(switch, output, a, state.coverage)


def _always(action: int, rows: tf.Tensor) -> tf.Tensor:
    return tf.one_hot(tf.fill(tf.shape(rows)[:1], action), 3)


def hybrid_decoder(inputs: Text, s: LstmState, memory: Memory, settings: Settings) -> Decision:
    """The decisions [B, K, ...] after each token of whole responses."""
    first = first_state(s, memory, False, settings)
    return scan(partial(step, settings=settings), first, embed(inputs.ids, settings), memory, inputs.lengths)


def _vocabulary(decision: Decision, settings: Settings, times: Callable[..., tf.Tensor] = tf.matmul) -> tf.Tensor:
    """softmax(o w + v), [B, V]."""
    w = small_variable("generation_decoding/w", (settings.hidden_dim, settings.vocab_size), settings)
    v = small_variable("generation_decoding/v", (settings.vocab_size,), settings)
    return tf.nn.softmax(tf.nn.bias_add(times(decision.output, w), v))


def _word_parts(
    words: tf.Tensor, vocabulary: tf.Tensor, decision: Decision, background: tf.Tensor, settings: Settings
) -> Tuple[tf.Tensor, tf.Tensor]:
    """The predicted and the copied part of P(w), for extended ids [B, C]."""
    size = settings.vocab_size
    predicted = tf.cast(words < size, tf.float32) * take(vocabulary, tf.minimum(words, size - 1))
    copied = sum_by_key(words, background, decision.attention, size) if settings.parts.copies else 0 * predicted
    return decision.switch[:, PREDICT, None] * predicted, decision.switch[:, COPY, None] * copied


def word_probability(words: tf.Tensor, decision: Decision, background: tf.Tensor, settings: Settings) -> tf.Tensor:
    """Generation decoding: P(w) of one word [B] a row, which is predicted or copied from the background."""
    return tf.add(*_word_parts(words[:, None], _vocabulary(decision, settings), decision, background, settings))[:, 0]


def likely_words(decision: Decision, top: tf.Tensor, memory: Memory, settings: Settings) -> Tuple[tf.Tensor, ...]:
    """Words [B, C], with repeats: STOP, and at least the `top` likeliest. Then their predicted and copied parts."""
    vocabulary = _vocabulary(decision, settings, product_in_halves)
    # A word outside the background can only be predicted, so these candidates hold the likeliest.
    best = tf.cast(tf.nn.top_k(vocabulary, tf.minimum(top, settings.vocab_size)).indices, tf.int64)
    words = tf.concat([tf.zeros_like(best[:, :1]) + STOP, best, *[memory.background] * settings.parts.copies], 1)
    return (words, *_word_parts(words, vocabulary, decision, memory.background, settings))


def point(output: tf.Tensor, memory: Memory, settings: Settings) -> Tuple[tf.Tensor, tf.Tensor]:
    """Reference decoding: from o [B, H], two hops to the distributions [B, T] of a span's start and end."""
    ((m, keys, padding),), size = memory.pointed, settings.hidden_dim

    def linear(name: str, z: tf.Tensor, outputs: int) -> tf.Tensor:
        matrix = small_variable(f"W_{name}", (width(z), outputs), settings)
        return tf.nn.xw_plus_b(z, matrix, small_variable(f"bias_{name}", (outputs,), settings))

    def pointer(z: tf.Tensor) -> tf.Tensor:
        scores = additive_scores(keys, linear("step", z, 2 * size), tf.get_variable("v", [2 * size]))
        return tf.nn.softmax(scores + padding)

    with tf.variable_scope("reference_decoding"):
        start = pointer(output)
        r = weighted_sum(start, m)
        if settings.multi_hop_span_pre_mode == "mlp":
            return start, pointer(linear("mlp", tf.concat([output, r], 1), size))
        return start, pointer(_gru(r, output, settings))


def _gru(x: tf.Tensor, h: tf.Tensor, settings: Settings) -> tf.Tensor:
    inputs, size = width(x) + width(h), width(h)
    gates = tf.nn.xw_plus_b(tf.concat([x, h], 1), *cell_variables("gru_cell/gates", (inputs, 2 * size), settings, 1))
    reset, keep = tf.split(tf.sigmoid(gates), 2, 1)
    new = tf.nn.xw_plus_b(tf.concat([x, reset * h], 1), *cell_variables("gru_cell/candidate", (inputs, size), settings))
    return keep * h + (1 - keep) * tf.tanh(new)
