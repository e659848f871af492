"""Loops whose counter and condition stay on the host, so that a GPU never waits for them, and their gradients."""

from typing import Any, Callable, List, Sequence, Tuple

from refnet.backend import tf

Tensors = Sequence[tf.Tensor]


def with_gradient(outputs: Tensors, inputs: Tensors, gradient: Callable[..., Tensors]) -> List[tf.Tensor]:
    """The outputs, such that `gradient` gives the inputs' gradients from theirs."""
    with tf.get_default_graph().gradient_override_map({"IdentityN": "OfKernel"}):
        passed = tf.identity_n([*outputs, *inputs])[: len(outputs)]
    tf.add_to_collection(passed[0].op.name, (len(outputs), gradient))
    return passed


@tf.RegisterGradient("OfKernel")
def _gradient_of_kernel(op: tf.Operation, *d_passed: Any) -> Tensors:
    ((count, gradient),) = op.graph.get_collection(op.name)
    return [*[None] * count, *gradient(*map(tf.convert_to_tensor, d_passed[:count]))]


def loop(turn: Callable[..., Any], state: Tuple[Any, ...], turns: tf.Tensor, reverse: bool, in_flight: int = 1) -> Any:
    """Applies `turn(number, *state)` in each turn, with no automatic gradient."""
    first, end, stride = (turns - 1, -1, -1) if reverse else (0, turns, 1)
    return tf.while_loop(
        lambda number, *_: tf.not_equal(number, end),
        lambda number, *carried: (number + stride, *turn(number, *carried)),
        (first, *state),
        back_prop=False,
        parallel_iterations=in_flight,
    )[1:]


def row_by_row(function: Callable[..., tf.Tensor], tensors: Tensors, on_gpu: bool) -> tf.Tensor:
    """A function that takes one row of each tensor, or all. A CPU gives it one at a time, which stays in the cache."""
    if on_gpu:
        return function(*tensors)
    count = tf.shape(tensors[0])[0]
    rows = [tf.TensorArray(tf.float32, count).unstack(tensor) for tensor in tensors]

    def turn(number: tf.Tensor, results: tf.TensorArray) -> Tuple[tf.Tensor, tf.TensorArray]:
        return number + 1, results.write(number, function(*(each.read(number) for each in rows)))

    start = (0, tf.TensorArray(tf.float32, count))
    return tf.while_loop(lambda number, _: number < count, turn, start, parallel_iterations=1)[1].stack()
