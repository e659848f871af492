import numpy as np
import pytest

from graphs import assert_same_function, evaluate, random
from refnet.backend import tf
from refnet.corpus.vocabulary import UNK
from refnet.network.encoder import Text, _match, _overlap_feature
from refnet.settings import Settings


@pytest.mark.parametrize("on_gpu", [False, True])
def test_matching_equals_the_literal_equations(graph, on_gpu):
    lengths = [(5, 1), (2, 3)]
    bs, qs, kernel = random(2, 5, 4), random(2, 3, 4), random(16, 7)
    background_mask, context_mask = (tf.sequence_mask(each) for each in zip(*lengths))
    fast = _match(bs, background_mask, qs, context_mask, on_gpu)(kernel)
    (w,) = tf.trainable_variables()

    literal = []
    for row, (t, j) in enumerate(lengths):
        b, q = bs[row, :t], qs[row, :j]
        tiled_b, tiled_q = tf.tile(b[:, None], [1, j, 1]), tf.tile(q[None], [t, 1, 1])
        similarity = tf.tensordot(tf.concat([tiled_b, tiled_q, tiled_b * tiled_q], 2), w[:, 0], 1)
        u = tf.nn.softmax(similarity) @ q
        g = tf.nn.softmax(tf.reduce_max(similarity, 1))[None] @ b
        literal.append(tf.concat([b, u, b * u, b * g], 1) @ kernel)
    assert_same_function([tf.boolean_mask(fast, background_mask)], literal, [bs, qs, kernel, w])


def test_overlap_marks_words_and_pairs_by_recency(graph):
    context = [10, UNK, *[20] * 6, 11, 12, 0]
    feature = _overlap_feature(
        Text(tf.constant([[10, 11, 12, 13, UNK, 0]]), [5]), Text(tf.constant([context]), [10]), Settings(emb_dim=8)
    )
    marks = evaluate(feature, {tf.trainable_variables()[0].initial_value: np.eye(8)})[0]
    assert [np.flatnonzero(row).tolist() for row in marks] == [[1], [0], [0, 4], [], [], []]
