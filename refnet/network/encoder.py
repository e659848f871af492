"""The background and context encoders, the matching layer, and the decoder's first state.

Shapes: B batch, T background tokens, J context tokens, E embedding, H hidden.
"""

from typing import NamedTuple, Optional, Sequence, Tuple

from refnet.attention_util import masked, weighted_sum
from refnet.backend import tf
from refnet.batcher import Read, Text
from refnet.corpus.marks import MARKS
from refnet.corpus.vocabulary import UNK
from refnet.network.bilstm import Product, bilstm, flagged, in_whole_turns, product_with, with_biases
from refnet.network.layers import Layer, project, project_real, small_variable
from refnet.network.loops import row_by_row
from refnet.network.lstm import LstmState
from refnet.network.recurrence import Recurrence
from refnet.settings import Settings

_MARK_WEIGHT = 4.0  # a few marks stand beside hundreds of the encoder's features
_RECENCY_EDGES = (0, 6, 12, 24)  # how many tokens from the context's end a match lies


class EncodedText(NamedTuple):
    values: tf.Tensor  # [B, T or J, 2H]
    mask: tf.Tensor  # [B, T or J]


class Encoding(NamedTuple):
    texts: Tuple[EncodedText, ...]  # m, the background after matching, if the model reads it; then q, the context
    first_state: LstmState  # [B, H] each


class Inputs(NamedTuple):
    background: Text
    context: Text
    read: Optional[Read] = None  # by a pretrained encoder


def encode(inputs: Inputs, embed: Layer, drop: Layer, settings: Settings, recurrence: Recurrence) -> Encoding:
    """Encodes a batch."""
    background, context, read = inputs
    size = settings.hidden_dim

    def layer(name: str, product: Product, input_size: int, mask: tf.Tensor) -> Tuple[tf.Tensor, LstmState]:
        with tf.variable_scope(name):
            return bilstm(product, input_size, size, mask, settings.rand_unif_init_mag, recurrence)

    def plain_layer(name: str, words: tf.Tensor, mask: tf.Tensor) -> Tuple[tf.Tensor, LstmState]:
        return layer(name, product_with(words, mask), words.shape[2].value, mask)

    def first_layer(name: str, words: tf.Tensor, text: Text) -> Tuple[EncodedText, LstmState]:
        words = in_whole_turns(words)
        values, state = plain_layer(name, words, tf.sequence_mask(text.lengths, tf.shape(words)[1]))
        # An empty text is one position, on which the BiLSTM, seeing only padding, gives zeros.
        return EncodedText(values, tf.sequence_mask(tf.maximum(text.lengths, 1), tf.shape(words)[1])), state

    q, q_state = first_layer("context_encoder", embed(context.ids), context)
    if not settings.parts.background:
        return Encoding((_cut(q, context),), _first_state([q_state], settings))
    words = embed(background.ids)
    if read:
        words = drop(words) + _pretrained_features(read, drop, settings)
    if settings.overlap_feature:
        words += _overlap_feature(background, context, settings)
    # Four directions at once would share two cores unevenly. More cores lose a little by waiting for the short context.
    with tf.control_dependencies([q.values]):
        words = tf.identity(words)
    (m, mask), m_state = first_layer("background_encoder", words, background)
    if settings.matching_layer:
        m, _ = layer("modeling_layer1", _match(m, mask, *q), 8 * size, mask)
        m, m_state = plain_layer("modeling_layer2", m, mask)
    return Encoding(
        (_cut(EncodedText(m, mask), background), _cut(q, context)), _first_state([m_state, q_state], settings)
    )


def _cut(encoded: EncodedText, text: Text) -> EncodedText:
    """Without the positions that `in_whole_turns` added."""
    length, width = tf.shape(text.ids)[1], encoded.values.shape[2].value
    values = tf.slice(encoded.values, [0, 0, 0], [-1, length, width])  # the gradient of [:, :length] is far slower
    return EncodedText(values, encoded.mask[:, :length])


def _first_state(final_states: Sequence[LstmState], settings: Settings) -> LstmState:
    """relu(Linear(the BiLSTMs' final states)), for c and for h."""

    def reduce(part: str) -> tf.Tensor:
        final = tf.concat([getattr(state, part) for state in final_states], 1)
        with tf.variable_scope("reduce_final_st"):
            weights = small_variable(f"w_reduce_{part}", (final.shape[1].value, settings.hidden_dim), settings)
            bias = small_variable(f"bias_reduce_{part}", (settings.hidden_dim,), settings)
        return tf.nn.relu(tf.nn.xw_plus_b(final, weights, bias))

    h = reduce("h")
    return LstmState(reduce("c") if settings.parts.words else h, h)  # only a decoder has use for c


def _match(b: tf.Tensor, background_mask: tf.Tensor, q: tf.Tensor, context_mask: tf.Tensor) -> Product:
    """The matching layer. Its output G = [b; u; b * u; b * g] is never built, only multiplied."""
    with tf.variable_scope("matching_layer/similarity_matrix"):
        w_b, w_q, w_bq = tf.split(tf.get_variable("W", [3 * b.shape[2].value, 1]), 3)
    # S_ij = [b_i; q_j; b_i * q_j] . w = b_i . (w_b + q_j * w_bq) + q_j . w_q
    similarity = tf.matmul(b, tf.transpose(w_b) + q * tf.transpose(w_bq), transpose_b=True)  # [B, T, J]
    similarity += tf.transpose(project(q, w_q), [0, 2, 1])
    similarity = masked(similarity, tf.expand_dims(context_mask, 1))
    to_context = tf.nn.softmax(similarity)
    g = weighted_sum(tf.nn.softmax(masked(tf.reduce_max(similarity, 2), background_mask)), b)  # [B, 2H]
    left, bu = tf.concat([b, to_context], 2), flagged(b * tf.matmul(to_context, q), background_mask)

    def product(kernel: tf.Tensor, biases: tf.Tensor) -> tf.Tensor:
        # b W1 + (b * g) W4 = b (W1 + diag(g) W4), and u W2 = softmax(S) (q W2): half the products.
        w1, w2, w3, w4 = tf.split(kernel, 4)
        w3 = with_biases(w3, biases)

        def of_example(its_left: tf.Tensor, its_bu: tf.Tensor, its_g: tf.Tensor, q_w2: tf.Tensor) -> tf.Tensor:
            return its_left @ tf.concat([w1 + its_g * w4, q_w2], 0) + its_bu @ w3  # all of which stays in the cache

        return row_by_row(of_example, left, bu, g[:, :, None], project_real(q, context_mask, w2))

    return product


def _pretrained_features(read: Read, drop: Layer, settings: Settings) -> tf.Tensor:
    """Learned vectors [B, T, E] from a pretrained encoder's for each word, and from its marks."""

    with tf.variable_scope("pretrained"):
        for_words = tf.get_variable("words", [read.words.shape[2], settings.emb_dim])
        # From zero, so that a mark which the training data never has does nothing later.
        for_marks = tf.get_variable("marks", [MARKS, settings.emb_dim], initializer=tf.zeros_initializer())
    return project(drop(tf.cast(read.words, tf.float32)), for_words) + project(_MARK_WEIGHT * read.marks, for_marks)


def _overlap_feature(background: Text, context: Text, settings: Settings) -> tf.Tensor:
    """Learned vectors [B, T, E] for how lately the context had each word, and each pair of words."""
    age = tf.expand_dims(context.lengths, 1) - tf.range(tf.shape(context.ids)[1])  # [B, J]; 1 for the last token
    known = (age > 0) & tf.not_equal(context.ids, UNK)
    word = tf.equal(tf.expand_dims(background.ids, 2), tf.expand_dims(context.ids, 1)) & tf.expand_dims(known, 1)
    pair = word & tf.pad(word, [[0, 0], [1, 0], [1, 0]])[:, :-1, :-1]
    in_band = tf.cast(tf.expand_dims(age, 2) > _RECENCY_EDGES, tf.float32)
    in_band -= tf.pad(in_band[:, :, 1:], [[0, 0], [0, 0], [0, 1]])  # [B, J, bands], one-hot
    features = tf.concat([tf.minimum(tf.matmul(tf.cast(same, tf.float32), in_band), 1) for same in (word, pair)], 2)
    return project(features, tf.get_variable("embedding/overlap", [2 * len(_RECENCY_EDGES), settings.emb_dim]))
