"""The hybrid decoder: one step, the switcher, and the word and span heads.

Training, greedy search and beam search all go through `HybridDecoder.step`.

Shapes: B rows, T background tokens, J context tokens, K decoder steps, C candidate words,
E embedding, H hidden, V vocabulary.
"""

from typing import Any, Callable, NamedTuple, Tuple

from refnet.attention_util import additive_scores, luong_scores, luong_variables, masked, weighted_sum
from refnet.backend import tf
from refnet.network.encoder import Encoding
from refnet.network.layers import project, small_variable, zero_rows
from refnet.network.lstm import LstmState, lstm_step, lstm_variables
from refnet.settings import Settings

PREDICT, COPY, REFER = range(3)  # the switcher's columns


class Source(NamedTuple):
    """What a step reads of the background or the context. It is computed once."""

    keys: tf.Tensor  # [B, T, 2H]
    inputs: tf.Tensor  # [B, T, E]: each position's share of the next input x
    mask: tf.Tensor  # [B, T]


class Sources(NamedTuple):
    background: Source
    context: Source


class State(NamedTuple):
    """The decoder after a step."""

    c: tf.Tensor  # [B, H]
    h: tf.Tensor  # [B, H]
    x: tf.Tensor  # [B, E], the input that led here
    background_attention: tf.Tensor  # [B, T]
    context_attention: tf.Tensor  # [B, J]


class Attention(NamedTuple):
    keys: Callable[[tf.Tensor], tf.Tensor]
    scores: Callable[[tf.Tensor, LstmState], tf.Tensor]


def _linear(scope: str, input_size: int, size: int) -> Tuple[tf.Variable, tf.Variable]:
    with tf.variable_scope(scope):
        matrix = tf.get_variable("Matrix", [input_size, size])
        return matrix, tf.get_variable("Bias", [size], initializer=tf.zeros_initializer())


def _in_loop(matrix: tf.Tensor, bias: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """x -> x matrix + bias, for use at every step.

    Its gradient reads a transpose made once. With a few rows, that is four times as fast as transpose_b.
    """
    matrix, transposed = tf.identity(matrix), tf.transpose(matrix)

    @tf.custom_gradient
    def product(x: tf.Tensor, weights: tf.Tensor) -> Any:
        return tf.matmul(x, weights), lambda dy: (tf.matmul(dy, transposed), tf.matmul(x, dy, transpose_a=True))

    return lambda x: tf.nn.bias_add(product(x, matrix), bias)


def _attention(scope: str, key_name: str, v_name: str, positions: int, settings: Settings) -> Attention:
    width = 2 * settings.hidden_dim
    if settings.attention == "luong":
        with tf.variable_scope(scope):
            alpha, bias = luong_variables(settings.hidden_dim, width, positions if settings.position_bias else None)
        return Attention(lambda values: values, lambda keys, state: luong_scores(keys, state.h, alpha, bias))
    key_weights = tf.reshape(tf.get_variable(key_name, [1, 1, width, width]), [width, width])
    v = tf.identity(tf.get_variable(v_name, [width]))
    query = _in_loop(*_linear(f"{scope}/Linear", width, width))
    return Attention(
        lambda values: project(values, key_weights),
        lambda keys, state: additive_scores(keys, query(tf.concat(state, 1)), v),
    )


class HybridDecoder:
    """The recurrence and the switcher."""

    def __init__(self, settings: Settings) -> None:
        size, emb = settings.hidden_dim, settings.emb_dim
        with tf.variable_scope("hybrid_decoder/attention_decoder"):
            self._attentions = (
                _attention("background_attention", "W_h", "v", settings.max_bac_enc_steps, settings),
                _attention("context_attention", "W_q", "v_q", settings.max_con_enc_steps, settings),
            )
            matrix, self._input_bias = _linear("Linear", emb + 4 * size, emb)
            self._from_word, *self._from_sources = tf.split(matrix, [emb, 2 * size, 2 * size])
            self._lstm = _in_loop(*lstm_variables(emb, size, settings.rand_unif_init_mag))
            self._switcher = _linear("calculate_switcher/Linear", 6 * size + emb, 3)
            self._output = _linear("AttnOutputProjection/Linear", 5 * size, size)

    def sources(self, encoding: Encoding) -> Sources:
        """Takes out of the loop all that no step changes.

        x = [word; cb; cq] W is linear in cb = sum_i a_i m_i, so a step can weigh m_i W, which is
        E wide, in place of m_i. The context vectors themselves are needed only by `read_out`.
        """
        values = ((encoding.m, encoding.background_mask), (encoding.q, encoding.context_mask))
        return Sources(
            *(
                Source(attention.keys(value), project(value, weights), mask)
                for attention, weights, (value, mask) in zip(self._attentions, self._from_sources, values)
            )
        )

    def word_inputs(self, embeddings: tf.Tensor) -> tf.Tensor:
        """The share of x that comes from the words fed, [B, K, E]."""
        return project(embeddings, self._from_word) + self._input_bias

    def _attend(self, state: LstmState, x: tf.Tensor, sources: Sources) -> State:
        weights = (
            tf.nn.softmax(masked(attention.scores(source.keys, state), source.mask))
            for attention, source in zip(self._attentions, sources)
        )
        return State(state.c, state.h, x, *weights)

    def start(self, state: LstmState, sources: Sources, attend: bool) -> State:
        """The state before the first step. The paper attends from it in decoding but not in training."""
        x = zero_rows(tf.shape(state.h)[0], self._input_bias.shape[0].value)
        if attend:
            return self._attend(state, x, sources)
        return State(state.c, state.h, x, *(tf.zeros_like(source.mask, tf.float32) for source in sources))

    def step(self, state: State, word_input: tf.Tensor, sources: Sources) -> State:
        """Feeds one word a row, as its `word_inputs` [B, E]."""
        x = (
            word_input
            + weighted_sum(state.background_attention, sources.background.inputs)
            + weighted_sum(state.context_attention, sources.context.inputs)
        )
        z = self._lstm(tf.concat([x, state.h], 1))
        return self._attend(lstm_step(z, state.c), x, sources)

    def read_out(self, states: State, m: tf.Tensor, q: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
        """For states [B, K, ...]: the switcher's probabilities [B, K, 3] and the output o [B, K, H]."""
        cb, cq = tf.matmul(states.background_attention, m), tf.matmul(states.context_attention, q)
        switch = project(tf.concat([cb, cq, states.c, states.h, states.x], 2), self._switcher[0]) + self._switcher[1]
        output = project(tf.concat([states.h, cb, cq], 2), self._output[0]) + self._output[1]
        return tf.nn.softmax(switch), output


def hybrid_decoder(
    decoder: HybridDecoder, first: State, sources: Sources, word_inputs: tf.Tensor, lengths: tf.Tensor
) -> State:
    """Feeds whole responses [B, K, E] and returns every state, [B, K, ...], zero past a row's length.

    `lengths` must fall from row to row. Then the rows still going are a prefix, and each step
    drops the finished ones by a slice, which copies nothing.
    """
    nest = tf.nest
    rows, steps = tf.shape(word_inputs)[0], tf.shape(word_inputs)[1]
    inputs = tf.TensorArray(tf.float32, steps).unstack(tf.transpose(word_inputs, [1, 0, 2]))
    going = tf.reduce_sum(tf.cast(tf.sequence_mask(lengths, steps), tf.int32), 0)

    def body(t: tf.Tensor, state: State, sources: Sources, history: State) -> Tuple[Any, ...]:
        count = tf.maximum(going[t], 1)

        def prefix(tensor: tf.Tensor) -> tf.Tensor:
            rank = tensor.shape.ndims
            cut = tf.slice(tensor, [0] * rank, [count] + [-1] * (rank - 1))
            cut.set_shape([None, *tensor.shape[1:]])
            return cut

        state, word_input, sources = nest.map_structure(prefix, (state, inputs.read(t), sources))
        state = decoder.step(state, word_input, sources)
        padding = [[0, rows - count], [0, 0]]
        return t + 1, state, sources, State(*(a.write(t, tf.pad(part, padding)) for a, part in zip(history, state)))

    empty = State(*(tf.TensorArray(tf.float32, steps, element_shape=part.shape) for part in first))
    # With a few steps in flight, another core does the part of the gradient that the next step does not wait for.
    history = tf.while_loop(lambda t, *_: t < steps, body, (0, first, sources, empty), parallel_iterations=3)[-1]
    return State(*(tf.transpose(array.stack(), [1, 0, 2]) for array in history))


class WordHead:
    """Generation decoding: a word is predicted from the vocabulary or copied from the background."""

    def __init__(self, settings: Settings) -> None:
        self._size = settings.vocab_size
        with tf.variable_scope("generation_decoding"):
            self._w = small_variable("w", (settings.hidden_dim, self._size), settings)
            self._v = small_variable("v", (self._size,), settings)

    def logits(self, output: tf.Tensor) -> tf.Tensor:
        """[B, V], from o [B, H]."""
        return tf.nn.xw_plus_b(output, self._w, self._v)

    def probabilities(
        self, words: tf.Tensor, logits: tf.Tensor, switch: tf.Tensor, attention: tf.Tensor, background: tf.Tensor
    ) -> Tuple[tf.Tensor, tf.Tensor]:
        """The predicted and the copied part of P(w), for just the extended ids `words` [B, C]."""
        known = tf.cast(words < self._size, tf.float32)
        predicted = known * _softmax_at(logits, tf.minimum(words, self._size - 1))
        return switch[:, PREDICT, None] * predicted, switch[:, COPY, None] * _attention_on(words, background, attention)


def _attention_on(words: tf.Tensor, background: tf.Tensor, attention: tf.Tensor) -> tf.Tensor:
    """The sum of a_i where background_i = w, [B, C]. Numbering the distinct (row, word) pairs avoids [B, T, C]."""
    both = tf.cast(tf.concat([background, words], 1), tf.int64)
    rows = tf.shape(both, out_type=tf.int64)[0]
    distinct, numbers = tf.unique(tf.reshape(both * rows + tf.range(rows)[:, None], [-1]))
    numbers, length = tf.reshape(numbers, tf.shape(both)), tf.shape(background)[1]
    sums = tf.unsorted_segment_sum(attention, numbers[:, :length], tf.size(distinct))
    return tf.gather_nd(sums, numbers[:, length:, None])


def _softmax_at(logits: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """softmax(logits) [B, V] at some columns [B, C] of each row."""
    rows = tf.broadcast_to(tf.expand_dims(tf.range(tf.shape(columns)[0]), 1), tf.shape(columns))

    @tf.custom_gradient
    def pick(logits: tf.Tensor, cells: tf.Tensor) -> Any:
        softmax = tf.nn.softmax(logits)
        picked = tf.gather_nd(softmax, cells)

        def gradient(d_picked: tf.Tensor) -> Tuple[tf.Tensor, None]:
            # d p_c / d logit_w = p_c ([w = c] - p_w): one pass over [B, V], where the chain rule takes five.
            weighted = d_picked * picked
            return tf.tensor_scatter_add(softmax * -tf.reduce_sum(weighted, 1, keepdims=True), cells, weighted), None

        return picked, gradient

    return pick(logits, tf.stack([rows, columns], 2))


class SpanHead:
    """Reference decoding: two hops, to a span's first token and then to its last."""

    def __init__(self, settings: Settings) -> None:
        size = settings.hidden_dim
        with tf.variable_scope("reference_decoding"):
            self._key_weights = tf.get_variable("W_b", [2 * size, 2 * size])
            self._query = (
                small_variable("W_step", (size, 2 * size), settings),
                small_variable("bias_step", (2 * size,), settings),
            )
            self._v = tf.identity(tf.get_variable("v", [2 * size]))
            self._hop = _mlp_hop(settings) if settings.multi_hop_span_pre_mode == "mlp" else _gru_hop(settings)

    def keys(self, m: tf.Tensor) -> tf.Tensor:
        """m W_b, [B, T, 2H]."""
        return project(m, self._key_weights)

    def point(self, output: tf.Tensor, keys: tf.Tensor, m: tf.Tensor, mask: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
        """The distributions [B, T] of the span's start and end, from o [B, H]."""

        def pointer(z: tf.Tensor) -> tf.Tensor:
            return tf.nn.softmax(masked(additive_scores(keys, tf.nn.xw_plus_b(z, *self._query), self._v), mask))

        start = pointer(output)
        return start, pointer(self._hop(output, weighted_sum(start, m)))


Hop = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def _mlp_hop(settings: Settings) -> Hop:
    size = settings.hidden_dim
    weights, bias = small_variable("W_mlp", (3 * size, size), settings), small_variable("bias_mlp", (size,), settings)
    return lambda output, r: tf.nn.xw_plus_b(tf.concat([output, r], 1), weights, bias)


def _gru_hop(settings: Settings) -> Hop:
    uniform = tf.random_uniform_initializer(-settings.rand_unif_init_mag, settings.rand_unif_init_mag)
    cell = tf.nn.rnn_cell.GRUCell(settings.hidden_dim, kernel_initializer=uniform)
    cell(tf.zeros([1, 2 * settings.hidden_dim]), cell.zero_state(1, tf.float32))  # makes its variables in this scope
    return lambda output, r: cell(r, output)[0]
