"""The background and context encoders, the matching layer, and the decoder's first state.

Shapes: B batch, T background tokens, J context tokens, E embedding, H hidden.
"""

from functools import partial
from typing import NamedTuple, Optional, Sequence, Tuple

from refnet.attention_util import masked, weighted_sum
from refnet.backend import tf
from refnet.batcher import Read, Text
from refnet.corpus.vocabulary import UNK
from refnet.kernels.arrays import project, project_real
from refnet.kernels.bilstm import Product, bilstm
from refnet.kernels.loops import row_by_row
from refnet.network.layers import Layer, cell_variables, small_variable, width
from refnet.settings import Settings

_MARK_WEIGHT = 4.0  # a few marks stand beside hundreds of the encoder's features
_RECENCY_EDGES = (0, 6, 12, 24)  # how many tokens from the context's end a match lies


class EncodedText(NamedTuple):
    values: tf.Tensor  # [B, T or J, 2H]
    mask: tf.Tensor  # [B, T or J]


class LstmState(NamedTuple):
    c: tf.Tensor
    h: tf.Tensor


class Encoding(NamedTuple):
    texts: Tuple[EncodedText, ...]  # m, the background after matching, if the model reads it; then q, the context
    first_state: LstmState  # [B, H] each


def embed(ids: tf.Tensor, settings: Settings) -> tf.Tensor:
    """The embeddings of extended ids. The background, the context and the decoder share them."""
    embedding = small_variable("embedding/embedding", (settings.vocab_size, settings.emb_dim), settings)
    return tf.gather(embedding, tf.where(ids < settings.vocab_size, ids, tf.zeros_like(ids) + UNK))


def encode(
    background: Text, context: Text, read: Optional[Read], drop: Layer, settings: Settings, on_gpu: bool = False
) -> Encoding:
    """Encodes a batch. `read` is what a pretrained encoder has made of it."""
    size = settings.hidden_dim

    def layer(name: str, times: Product, input_size: int, mask: tf.Tensor) -> Tuple[tf.Tensor, LstmState]:
        scopes = (f"{name}/bidirectional_rnn/{direction}/lstm_cell" for direction in ("fw", "bw"))
        weights = [cell_variables(scope, (input_size + size, 4 * size), settings) for scope in scopes]
        outputs, c, h = bilstm(times, weights, mask, on_gpu)
        return outputs, LstmState(c, h)

    def first_layer(name: str, words: tf.Tensor, text: Text) -> Tuple[EncodedText, LstmState]:
        length = tf.shape(words)[1]
        values, state = layer(name, partial(project, words), width(words), tf.sequence_mask(text.lengths, length))
        # An empty text is one position, on which the BiLSTM, seeing only padding, gives zeros.
        return EncodedText(values, tf.sequence_mask(tf.maximum(text.lengths, 1), length)), state

    q, q_state = first_layer("context_encoder", embed(context.ids, settings), context)
    if not settings.parts.background:
        return Encoding((q._replace(values=drop(q.values)),), _first_state([q_state], settings))
    words = embed(background.ids, settings)
    if read:
        words = drop(words) + _pretrained_features(read, drop, settings)
    if settings.overlap_feature:
        words += _overlap_feature(background, context, settings)
    (m, mask), m_state = first_layer("background_encoder", words, background)
    if settings.matching_layer:
        m, _ = layer("modeling_layer1", _match(m, mask, q.values, q.mask, on_gpu), 8 * size, mask)
        m, m_state = layer("modeling_layer2", partial(project, m), 2 * size, mask)
    texts = EncodedText(drop(m), mask), EncodedText(drop(q.values), q.mask)
    return Encoding(texts, _first_state([m_state, q_state], settings))


def _first_state(final_states: Sequence[LstmState], settings: Settings) -> LstmState:
    """relu(Linear(the BiLSTMs' final states)), for c and for h."""

    def reduce(part: str) -> tf.Tensor:
        final = tf.concat([getattr(state, part) for state in final_states], 1)
        with tf.variable_scope("reduce_final_st"):
            weights = small_variable(f"w_reduce_{part}", (width(final), settings.hidden_dim), settings)
            bias = small_variable(f"bias_reduce_{part}", (settings.hidden_dim,), settings)
        return tf.nn.relu(tf.nn.xw_plus_b(final, weights, bias))

    h = reduce("h")
    return LstmState(reduce("c") if settings.parts.words else h, h)  # only a decoder has use for c


def _match(b: tf.Tensor, background_mask: tf.Tensor, q: tf.Tensor, context_mask: tf.Tensor, on_gpu: bool) -> Product:
    """The matching layer. Its output G = [b; u; b * u; b * g] is never built, only multiplied."""
    with tf.variable_scope("matching_layer/similarity_matrix"):
        w_b, w_q, w_bq = tf.split(tf.get_variable("W", [3 * width(b), 1]), 3)
    # S_ij = [b_i; q_j; b_i * q_j] . w = b_i . (w_b + q_j * w_bq) + q_j . w_q
    similarity = tf.matmul(b, tf.transpose(w_b) + q * tf.transpose(w_bq), transpose_b=True)  # [B, T, J]
    similarity += tf.transpose(project(q, w_q), [0, 2, 1])
    similarity = masked(similarity, tf.expand_dims(context_mask, 1))
    to_context = tf.nn.softmax(similarity)
    g = weighted_sum(tf.nn.softmax(masked(tf.reduce_max(similarity, 2), background_mask)), b)  # [B, 2H]
    left, bu = tf.concat([b, to_context], 2), b * tf.matmul(to_context, q)

    def product(kernel: tf.Tensor) -> tf.Tensor:
        # b W1 + (b * g) W4 = b (W1 + diag(g) W4), and u W2 = softmax(S) (q W2): half the products.
        w1, w2, w3, w4 = tf.split(kernel, 4)

        def of_example(its_left: tf.Tensor, its_bu: tf.Tensor, its_g: tf.Tensor, q_w2: tf.Tensor) -> tf.Tensor:
            return its_left @ tf.concat([w1 + its_g * w4, q_w2], -2) + its_bu @ w3

        return row_by_row(of_example, [left, bu, g[:, :, None], project_real(q, context_mask, w2)], on_gpu)

    return product


def _pretrained_features(read: Read, drop: Layer, settings: Settings) -> tf.Tensor:
    """Learned vectors [B, T, E] from a pretrained encoder's for each word, and from its marks."""
    with tf.variable_scope("pretrained"):
        for_words = tf.get_variable("words", [width(read.words), settings.emb_dim])
        # From zero, so that a mark which the training data never has does nothing later.
        for_marks = tf.get_variable("marks", [width(read.marks), settings.emb_dim], initializer=tf.zeros_initializer())
    return project(drop(read.words), for_words) + project(_MARK_WEIGHT * read.marks, for_marks)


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
