"""Takes what depends on the weights alone out of a graph's runs, for a model whose weights seldom change."""

from typing import Set

from refnet.backend import tf

_VIEWS = ("VariableV2", "Identity", "Reshape")  # they copy nothing


def fold_weights(graph: tf.Graph) -> tf.Operation:
    """Has each op read such a tensor from a store. Returns the op that fills the stores: run it for new weights."""
    constant: Set[tf.Operation] = set()
    weighted: Set[tf.Operation] = set()  # those of the constant ops that read a weight
    for op in graph.get_operations():
        sources = {tensor.op for tensor in op.inputs}
        computes = sources and sources <= constant and not op.op_def.is_stateful and op.type not in ("Enter", "Assign")
        if computes or (op.type in ("Const", "VariableV2") and not op.control_inputs):
            constant.add(op)
            if op.type == "VariableV2" or sources & weighted:
                weighted.add(op)

    fills = []
    for tensor in (t for op in graph.get_operations() if op in weighted and op.type not in _VIEWS for t in op.outputs):
        readers = [op for op in tensor.consumers() if op not in constant]
        if readers and tensor.dtype == tf.float32:
            store = tf.raw_ops.VariableV2(shape=tensor.shape, dtype=tensor.dtype)
            fills.append(tf.assign(store, tensor))
            stored = tf.identity(store)
            for op in readers:
                for place in [place for place, read in enumerate(op.inputs) if read is tensor]:
                    op._update_input(place, stored)
    return tf.group(fills)
