"""Makes a graph quicker to build and to run."""

from functools import partial
from typing import Any, Dict

from refnet.backend import tf


def make_lean(graph: tf.Graph) -> tf.Graph:
    """Has it make each integer constant once, outside any loop. Such axes and sizes would be a third of all ops."""
    constants: Dict[bytes, tf.Operation] = {}
    # Graph's check for deprecated arguments would take a fifth of a build's time. A function's graph has none.
    create = partial(getattr(type(graph).create_op, "__wrapped__", type(graph).create_op), graph)

    def create_op(op_type: str, *arguments: Any, **options: Any) -> tf.Operation:
        # TensorFlow's gradient of a loop needs that loop's constants inside it.
        differentiated = getattr(graph._get_control_flow_context(), "back_prop", False)
        if op_type != "Const" or differentiated or not tf.as_dtype(options["attrs"]["dtype"].type).is_integer:
            return create(op_type, *arguments, **options)
        value = options["attrs"]["value"].SerializeToString()
        if value not in constants:
            with graph.control_dependencies(None):
                constants[value] = create(op_type, *arguments, **options)
        return constants[value]

    graph.create_op = create_op
    return graph
