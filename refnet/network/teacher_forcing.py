"""The decoder over whole responses, with a hand-written gradient.

The automatic one spends most of its ops on bookkeeping, and multiplies out each weight's gradient at every step.
Here the loop finds only what the step before it needs, and the weights' gradients are one product each after it.

Shapes: N steps of all rows, E embedding. `d_x` is the gradient of x.
"""

from typing import Any, Sequence

from refnet.attention_util import additive_gradients, dot_products, weighted_sum
from refnet.backend import tf
from refnet.hybrid_decoder import Attention, Cell, Source, Sources, State, Step, hybrid_decoder
from refnet.network.layers import linear_gradients
from refnet.network.lstm import gates_of, slopes, step_back
from refnet.network.packed import Packed

_each = tf.nest.map_structure


def teacher_forced(cell: Cell, first: State, sources: Sources, words: tf.Tensor, packed: Packed) -> Step:
    """`hybrid_decoder`: from the words' embeddings [N, E], every step, [N, ...]."""
    inputs = (cell, first, sources, words)

    @tf.custom_gradient
    def run(*flat: tf.Tensor) -> Any:
        given = (*tf.nest.pack_sequence_as(inputs, flat), packed)
        steps = hybrid_decoder(*given)

        def gradient(*d_steps: tf.Tensor) -> Any:
            return tf.nest.flatten(_gradients(steps, tf.nest.pack_sequence_as(steps, d_steps), *given))

        return tf.nest.flatten(steps), gradient

    c, h, attended, x, *attention = run(*tf.nest.flatten(inputs))
    return Step(State(c, h, attended), x, tuple(attention))


def _gradients(
    steps: Step, d_steps: Step, cell: Cell, first: State, sources: Sources, words: tf.Tensor, packed: Packed
) -> Any:
    """Those of the cell, the first state, the sources and the words."""
    now, before = steps.state, _each(packed.previous, first, steps.state)
    x_input, lstm_input = tf.concat([words, before.attended], 1), tf.concat([steps.x, before.h], 1)
    query_input, z = tf.concat([now.c, now.h], 1), tf.nn.xw_plus_b(lstm_input, *cell.lstm)
    queries = tuple(attention.query(query_input) for attention in cell.attentions)
    # With a few rows, a transpose made once is four times as fast as transpose_b.
    to_x_input, to_lstm_input = tf.transpose(cell.to_input[0]), tf.transpose(cell.lstm[0])
    to_query_input = tf.transpose(tf.concat([attention.matrix for attention in cell.attentions], 1))
    emb = words.shape[1].value

    def turn(carried: Any, given: Any, sources: Sources) -> Any:
        """`Cell.step` from its last line to its first. What is carried is the gradient from the later steps."""
        (d_later, d_keys), (d_step, weights, queries, lstm_slopes) = carried, given
        d_c, d_h, d_attended = _each(tf.add, d_later, d_step.state)
        d_sums = tf.split(d_attended, len(sources), 1)
        d_scores = [
            _through_softmax(a, d_a + dot_products(source.values, d_sum))
            for a, d_a, d_sum, source in zip(weights, d_step.attention, d_sums, sources)
        ]
        more_d_keys, d_queries, d_vs = zip(*map(_through_scores, cell.attentions, sources, queries, d_scores))
        asked_c, asked_h = tf.split(tf.matmul(tf.concat(d_queries, 1), to_query_input), 2, 1)
        d_z, d_c = step_back(d_c + asked_c, d_h + asked_h, lstm_slopes)
        d_x, d_h = tf.split(tf.matmul(d_z, to_lstm_input), [emb, -1], 1)
        d_x += d_step.x
        d_word, d_attended = tf.split(tf.matmul(d_x, to_x_input), [emb, -1], 1)
        outputs = (d_word, d_x, d_z, d_queries, d_vs, d_scores, d_sums)
        return (State(d_c, d_h, d_attended), _each(tf.add, d_keys, more_d_keys)), outputs

    carried = _each(tf.zeros_like, (first, tuple(source.keys for source in sources)))
    given = (d_steps, steps.attention, queries, slopes(gates_of(z, now.c.shape[1].value), before.c))
    vs = tuple(tuple(query for _ in attention.v) for attention, query in zip(cell.attentions, queries))
    like = (words, words, z, queries, vs, steps.attention, queries)
    (d_first, d_keys), outputs = packed.scan(turn, carried, given, sources, like, reverse=True)
    d_words, d_x, d_z, d_queries, d_vs, d_scores, d_sums = outputs

    d_attentions = tuple(
        Attention(*linear_gradients(query_input, d_query), tuple(tf.reduce_sum(rows, 0) for rows in d_v))
        for d_query, d_v in zip(d_queries, d_vs)
    )
    weights, d_sums, d_scores = _each(packed.unpack, (steps.attention, d_sums, d_scores))
    d_sources = [
        Source(tf.matmul(a, d_sum, transpose_a=True), its_d_keys, tf.reduce_sum(its_d_scores, 1))
        for a, d_sum, its_d_keys, its_d_scores in zip(weights, d_sums, d_keys, d_scores)
    ]
    d_cell = Cell(linear_gradients(x_input, d_x), linear_gradients(lstm_input, d_z), d_attentions)
    return d_cell, d_first, d_sources, d_words


def _through_softmax(weights: tf.Tensor, d_weights: tf.Tensor) -> tf.Tensor:
    return weights * (d_weights - tf.reduce_sum(weights * d_weights, 1, keepdims=True))


def _through_scores(attention: Attention, source: Source, query: tf.Tensor, d_scores: tf.Tensor) -> Sequence[tf.Tensor]:
    """The gradients of the keys, the query, and each row's v if there is one."""
    if not attention.v:
        return d_scores[:, :, None] * query[:, None], weighted_sum(d_scores, source.keys), ()
    d_keys, d_query, d_v = additive_gradients(source.keys, query, attention.v[0], d_scores)
    return d_keys, d_query, (d_v,)
