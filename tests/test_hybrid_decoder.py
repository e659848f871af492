import re

import pytest

from graphs import assert_same_function, random
from refnet.backend import tf
from refnet.hybrid_decoder import HybridDecoder
from refnet.network.encoder import Encoding
from refnet.network.lstm import LstmState
from refnet.network.packed import Packed
from refnet.network.teacher_forcing import teacher_forced
from refnet.network.words import cells_of, softmax_at
from refnet.settings import Settings

UNUSED_IN_STEPS = "switcher|Projection"


def test_softmax_at_equals_a_gather(graph):
    output, w, v, columns = random(3, 2), random(2, 7), random(7), tf.constant([[0], [6], [3]], tf.int64)
    literal = tf.reduce_sum(tf.one_hot(columns, 7) * tf.nn.softmax(output @ w + v)[:, None], 2)
    assert_same_function([softmax_at(output, w, v, cells_of(columns))], [literal], [output, w, v])


@pytest.mark.parametrize("kind", [{}, {"attention": "luong", "position_bias": True}])
@pytest.mark.parametrize("lengths, attend", [([4, 2, 1], False), ([3, 3, 0], True)])
def test_teacher_forcing_and_its_gradient_equal_the_unrolled_steps(graph, kind, lengths, attend):
    m, q, words = (tf.placeholder_with_default(random(3, n, 4), [None, None, 4]) for n in (6, 5, lengths[0]))
    first = LstmState(m[:, 0, :2], q[:, 0, :2])
    decoder = HybridDecoder(Settings(hidden_dim=2, emb_dim=4, rand_unif_init_mag=0.5, **kind))
    masks = [tf.placeholder_with_default(tf.sequence_mask(n), [None, None]) for n in ([3, 6, 1], [5, 1, 2])]
    sources = decoder.sources(Encoding(((m, masks[0]), (q, masks[1])), first))
    state, steps = decoder.start(first, sources, attend), []
    packed = Packed(tf.constant(lengths), tf.shape(words)[1])
    fast = teacher_forced(decoder.cell, state, sources, packed.pack(words), packed)
    for t in range(lengths[0]):
        steps.append(decoder.cell.step(state, words[:, t], sources))
        state = steps[-1].state
    real = tf.sequence_mask(lengths, dtype=tf.float32)[:, :, None]
    assert_same_function(
        list(map(packed.unpack, tf.nest.flatten(fast))),
        [tf.stack(parts, 1) * real for parts in zip(*map(tf.nest.flatten, steps))],
        [m, q, words, *(v for v in tf.trainable_variables() if not re.search(UNUSED_IN_STEPS, v.name))],
    )
