"""A graph that is quicker to build and to run."""

from typing import Any, Dict

from refnet.backend import tf

_create_op = tf.Graph.create_op.__wrapped__  # without its check for deprecated arguments, a fifth of a build's time


class LeanGraph(tf.Graph):  # type: ignore[misc]
    """Has each integer constant once, outside any loop. Such axes, sizes and indices would be a third of all ops."""

    def __init__(self) -> None:
        super().__init__()
        self._constants: Dict[bytes, tf.Operation] = {}

    def create_op(self, op_type: str, *arguments: Any, **options: Any) -> tf.Operation:
        # TensorFlow's gradient of a loop needs that loop's constants inside it.
        differentiated = getattr(self._get_control_flow_context(), "back_prop", False)
        if op_type != "Const" or differentiated or not tf.as_dtype(options["attrs"]["dtype"].type).is_integer:
            return _create_op(self, op_type, *arguments, **options)
        value = options["attrs"]["value"].SerializeToString()
        if value not in self._constants:
            with self.control_dependencies(None):
                self._constants[value] = _create_op(self, op_type, *arguments, **options)
        return self._constants[value]
