"""The decoder over whole responses, with a hand-written gradient.

The automatic one spends most of its ops on bookkeeping, and multiplies out each weight's gradient at every step.
Here the loop finds only what the step before it needs, and the weights' gradients are one product each after it.

Shapes: B rows, K decoder steps, N steps of all rows, T positions, E embedding, H hidden. `d_x` is the gradient of x.
"""

from typing import Any, Sequence

from refnet.attention_util import additive_gradients, dot_products, weighted_sum
from refnet.backend import tf
from refnet.hybrid_decoder import Attention, Cell, Source, Sources, State, hybrid_decoder
from refnet.network.layers import linear_gradients
from refnet.network.lstm import slopes, step_back
from refnet.network.packed import Packed

_each = tf.nest.map_structure


def teacher_forced(cell: Cell, first: State, sources: Sources, word_inputs: tf.Tensor, lengths: tf.Tensor) -> State:
    """Feeds whole responses [B, K, E] and returns every state, [B, K, ...], zero past a row's length."""
    packed = Packed(lengths, tf.shape(word_inputs)[1])
    inputs = (cell, first._replace(x=()), tuple(source._replace(values=()) for source in sources), word_inputs)

    @tf.custom_gradient
    def run(*flat: tf.Tensor) -> Any:
        cell, start, sources, word_inputs = tf.nest.pack_sequence_as(inputs, flat)
        start = start._replace(x=first.x)
        states = _each(packed.unpack, hybrid_decoder(cell, start, sources, packed.pack(word_inputs), packed))

        def gradient(*d_states: tf.Tensor) -> Any:
            d_states = tf.nest.pack_sequence_as(states, d_states)
            return tf.nest.flatten(_gradients(cell, start, sources, packed, states, d_states))

        return tf.nest.flatten(states), gradient

    return tf.nest.pack_sequence_as(first, run(*tf.nest.flatten(inputs)))


def _gradients(cell: Cell, first: State, sources: Sources, packed: Packed, states: State, d_states: Any) -> Any:
    """Those of the cell, the first state, the sources and the word inputs."""
    shifted = _each(lambda start, rest: tf.concat([start[:, None], rest[:, :-1]], 1), first, states)
    now, before = _each(packed.pack, (states, shifted))
    lstm_input, query_input = tf.concat([now.x, before.h], 1), tf.concat([now.c, now.h], 1)
    z = tf.nn.xw_plus_b(lstm_input, cell.kernel, cell.bias)
    queries = tuple(attention.query(query_input) for attention in cell.attentions)
    # With a few rows, a transpose made once is four times as fast as transpose_b.
    to_lstm_input = tf.transpose(cell.kernel)
    to_query_input = tf.transpose(tf.concat([attention.matrix for attention in cell.attentions], 1))

    def step(carried: Any, given: Any, sources: Sources) -> Any:
        """`Cell.step` from its last line to its first. What is carried is the gradient from the later steps."""
        (d_c, d_h, d_next_x, d_keys), (d_state, weights, queries, lstm_slopes) = carried, given
        d_scores = [
            _through_softmax(a, d_a + dot_products(source.inputs, d_next_x))
            for a, d_a, source in zip(weights, d_state.attention, sources)
        ]
        more_d_keys, d_queries, d_vs = zip(*map(_through_scores, cell.attentions, sources, queries, d_scores))
        asked_c, asked_h = tf.split(tf.matmul(tf.concat(d_queries, 1), to_query_input), 2, 1)
        d_z, d_c = step_back(tf.add_n([d_c, d_state.c, asked_c]), tf.add_n([d_h, d_state.h, asked_h]), lstm_slopes)
        d_x, d_h = tf.split(tf.matmul(d_z, to_lstm_input), [now.x.shape[1].value, now.h.shape[1].value], 1)
        d_x += d_state.x
        return (d_c, d_h, d_x, _each(tf.add, d_keys, more_d_keys)), (d_z, d_x, d_queries, d_vs, d_scores)

    carried = _each(tf.zeros_like, (first.c, first.h, first.x, tuple(source.keys for source in sources)))
    given = (_each(packed.pack, d_states), now.attention, queries, slopes(z, before.c))
    vs = tuple(tuple(query for _ in attention.v) for attention, query in zip(cell.attentions, queries))
    like = (z, now.x, queries, vs, now.attention)
    (d_c, d_h, _, d_keys), (d_z, d_x, d_queries, d_vs, d_scores) = packed.scan(
        step, carried, given, sources, like, True
    )

    d_attentions = tuple(
        Attention(*linear_gradients(query_input, d_query), tuple(tf.reduce_sum(rows, 0) for rows in d_v))
        for d_query, d_v in zip(d_queries, d_vs)
    )
    d_x = packed.unpack(d_x)
    d_sources = [
        Source((), keys, tf.matmul(weights, d_x, transpose_a=True), tf.reduce_sum(packed.unpack(scores), 1))
        for keys, weights, scores in zip(d_keys, shifted.attention, d_scores)
    ]
    d_first = State(d_c, d_h, (), tuple(dot_products(source.inputs, d_x[:, 0]) for source in sources))
    return Cell(*linear_gradients(lstm_input, d_z), d_attentions), d_first, d_sources, d_x


def _through_softmax(weights: tf.Tensor, d_weights: tf.Tensor) -> tf.Tensor:
    return weights * (d_weights - tf.reduce_sum(weights * d_weights, 1, keepdims=True))


def _through_scores(attention: Attention, source: Source, query: tf.Tensor, d_scores: tf.Tensor) -> Sequence[tf.Tensor]:
    """The gradients of the keys, the query, and each row's v if there is one."""
    if not attention.v:
        return d_scores[:, :, None] * query[:, None], weighted_sum(d_scores, source.keys), ()
    d_keys, d_query, d_v = additive_gradients(source.keys, query, attention.v[0], d_scores)
    return d_keys, d_query, (d_v,)
