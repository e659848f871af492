"""A piece of graph that is built once, on stand-ins for its inputs, and then copied into a loop."""

from contextlib import contextmanager
from typing import Dict, Iterable, Iterator, List, Sequence

from refnet.backend import outer_product, tf
from refnet.kernels.loops import Tensors

Values = Dict[tf.Tensor, tf.Tensor]  # for a tensor of the trace, the one that takes its place


def stand_in(like: tf.Tensor) -> tf.Tensor:
    """A placeholder for any number of such rows."""
    return tf.placeholder(like.dtype, [None, *like.shape[1:]])


@contextmanager
def recording(ops: List[tf.Operation]) -> Iterator[None]:
    """Adds to the list the ops that the block makes."""
    before = len(tf.get_default_graph().get_operations())
    yield
    ops += tf.get_default_graph().get_operations()[before:]


def is_random(op: tf.Operation) -> bool:
    """Whether it may give another result each time, and is no read of a variable."""
    return bool(op.op_def.is_stateful and op.inputs and op.inputs[0].dtype != tf.resource)


def varying(ops: Sequence[tf.Operation], inputs: Iterable[tf.Tensor], results: Tensors) -> List[tf.Operation]:
    """Those of the ops that the results need, and that must run again for other inputs."""
    moving, found = set(inputs), []
    for op in ops:
        if is_random(op) or not moving.isdisjoint(op.inputs):
            found.append(op)
            moving.update(op.outputs)
    return _needed(found, results, {})


def _needed(ops: Sequence[tf.Operation], results: Tensors, known: Values) -> List[tf.Operation]:
    wanted, found = set(results), []
    for op in reversed(ops):
        if any(tensor in wanted and tensor not in known for tensor in op.outputs):
            found.append(op)
            wanted.update(op.inputs)
    return found[::-1]


def replay(ops: Sequence[tf.Operation], values: Values, results: Tensors) -> Values:
    """The results of copies of the ops. They read `values` where it has a tensor, and else the tensor itself."""
    graph, values = tf.get_default_graph(), dict(values)
    for op in _needed(ops, results, values):
        inputs, attrs = [values.get(tensor, tensor) for tensor in op.inputs], dict(op.node_def.attr)
        attrs.pop("_class", None)
        if op.type == "MatMul" and op.get_attr("transpose_b") and op.inputs[1] not in values:
            with graph.control_dependencies(None):  # outside the loop. With few rows this is four times as fast
                inputs[1], attrs["transpose_b"] = tf.transpose(inputs[1]), tf.AttrValue(b=False)
            if inputs[1].shape.as_list()[0] == 1 and not op.get_attr("transpose_a"):
                values[op.outputs[0]] = outer_product(*inputs)
                continue
        for tensor, copy in zip(op.outputs, graph.create_op(op.type, inputs, attrs=attrs).outputs):
            copy.set_shape(tensor.shape)
            values.setdefault(tensor, copy)
    return {tensor: values.get(tensor, tensor) for tensor in results}
