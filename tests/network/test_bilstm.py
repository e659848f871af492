import pytest

from graphs import assert_same_function, random
from refnet.backend import tf
from refnet.network.bilstm import bilstm, in_whole_turns, product_with
from refnet.network.recurrence import recurrence_for


@pytest.mark.parametrize("on_gpu, training", [(False, True), (False, False), (True, True)])
@pytest.mark.parametrize("lengths", [[6, 1, 0, 4], [1], [3, 300]])
def test_bilstm_equals_tensorflows_on_ragged_lengths(graph, lengths, on_gpu, training):
    inputs, mask = map(in_whole_turns, (random(len(lengths), max(lengths), 3), tf.sequence_mask(lengths)))
    outputs, state = bilstm(product_with(inputs, mask), 3, 5, mask, 0.5, recurrence_for(5, on_gpu, training))
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        cells = [tf.nn.rnn_cell.LSTMCell(5) for _ in range(2)]
        both, (fw, bw) = tf.nn.bidirectional_dynamic_rnn(*cells, inputs, lengths, dtype=tf.float32)
    assert_same_function(
        [tf.boolean_mask(outputs, mask), state.c, state.h],
        [tf.boolean_mask(tf.concat(both, 2), mask), tf.concat([fw.c, bw.c], 1), tf.concat([fw.h, bw.h], 1)],
        [inputs, *tf.trainable_variables()] if training else [],
    )
