import pytest

from graphs import assert_same_function, random
from refnet.backend import tf
from refnet.network.lstm import bilstm, in_whole_turns, product_with


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("lengths", [[6, 1, 0, 4], [1], [3, 300]])
def test_bilstm_equals_tensorflows_on_ragged_lengths(graph, lengths, fused):
    inputs, mask = map(in_whole_turns, (random(len(lengths), max(lengths), 3), tf.sequence_mask(lengths)))
    outputs, state = bilstm(product_with(inputs, mask), 3, 5, mask, init_mag=0.5, fused=fused)
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        cells = [tf.nn.rnn_cell.LSTMCell(5) for _ in range(2)]
        both, (fw, bw) = tf.nn.bidirectional_dynamic_rnn(*cells, inputs, lengths, dtype=tf.float32)
    assert_same_function(
        [tf.boolean_mask(outputs, mask), state.c, state.h],
        [tf.boolean_mask(tf.concat(both, 2), mask), tf.concat([fw.c, bw.c], 1), tf.concat([fw.h, bw.h], 1)],
        [inputs, *tf.trainable_variables()],
    )
