from graphs import assert_same_function, random
from refnet.backend import tf
from refnet.hybrid_decoder import HybridDecoder, _softmax_at, hybrid_decoder
from refnet.network.encoder import Encoding
from refnet.network.loops import linear_in_loop
from refnet.network.lstm import LstmState
from refnet.settings import Settings


def test_softmax_at_equals_a_gather(graph):
    logits, columns = random(3, 7), tf.constant([[0, 0], [6, 2], [3, 4]])
    literal = tf.reduce_sum(tf.one_hot(columns, 7) * tf.nn.softmax(logits)[:, None], 2)
    assert_same_function([_softmax_at(logits, columns)], [literal], [logits])


def test_in_loop_is_a_linear_map(graph):
    x, matrix, bias = random(3, 4), random(4, 5), random(5)
    assert_same_function([linear_in_loop(matrix, bias)(x)], [x @ matrix + bias], [x, matrix, bias])


def test_dropping_finished_rows_equals_running_them_all(graph):
    lengths = tf.constant([4, 2, 1])
    m, q, words = (tf.placeholder_with_default(random(3, n, 4), [None, None, 4]) for n in (6, 5, 4))
    first = LstmState(m[:, 0, :2], q[:, 0, :2])
    decoder = HybridDecoder(Settings(hidden_dim=2, emb_dim=4, rand_unif_init_mag=0.5))
    masks = [tf.placeholder_with_default(tf.sequence_mask(n), [None, None]) for n in ([3, 6, 1], [5, 1, 2])]
    sources = decoder.sources(Encoding(((m, masks[0]), (q, masks[1])), first))
    states = [decoder.start(first, sources, attend=False)]
    fast = hybrid_decoder(decoder, states[0], sources, words, lengths)
    for t in range(4):
        states.append(decoder.step(states[-1], words[:, t], sources))
    real = tf.sequence_mask(lengths, dtype=tf.float32)[:, :, None]
    assert_same_function(
        tf.nest.flatten(fast),
        [tf.stack(parts, 1) * real for parts in zip(*map(tf.nest.flatten, states[1:]))],
        [m, q, words],
    )
