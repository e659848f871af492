"""A loop over any step, with its gradient.

The step is built once. TensorFlow differentiates it there, and the two loops run copies of its ops. That is quicker
than TensorFlow's gradient of a loop: finished rows are left out, whatever no step changes is computed once, and a
matrix's gradient is one product after the loop.

Shapes: B rows, K steps, N = the rows of the first step, then those of the second, and so on.
"""

from typing import Any, Callable, Dict, List, Optional, Tuple

from refnet.backend import tf
from refnet.kernels.loops import Tensors, loop, with_gradient
from refnet.kernels.traces import Values, is_random, recording, replay, stand_in, varying

Step = Callable[[Any, Any, Any], Tuple[Any, Any]]
_flat, _each = tf.nest.flatten, tf.nest.map_structure
_PRODUCTS = {"MatMul": "transpose_a", "BatchMatMul": "adj_x", "BatchMatMulV2": "adj_x"}  # with what transposes a in ab
_IN_FLIGHT = 3  # steps, so that another core does the part of one that does not wait for the one before


def scan(step: Step, first: Any, given: Any, by_row: Any, lengths: tf.Tensor) -> Any:
    """The outputs [B, K, ...] of `state, outputs = step(state, given[:, t], by_row)`, from the state `first`.

    Each argument is a nest of tensors with B rows. The step may also read any variable, or other tensor without rows.
    Outputs past a row's length mean nothing. It is fastest if the lengths fall from row to row.
    """
    first, given, by_row, lengths = _each(_with_any_rows, (first, given, by_row, lengths))
    stand_ins = _each(stand_in, (first, _each(lambda tensor: tensor[:, 0], given), by_row))
    ops: List[tf.Operation] = []
    with recording(ops):
        state, outputs = step(*stand_ins)
    tf.nest.assert_same_structure(first, state)
    steps = _Scan(ops, stand_ins, (first, given, by_row), _flat(state), _flat(outputs), lengths)
    return tf.nest.pack_sequence_as(outputs, with_gradient(steps.forward(), [*steps.inputs.values()], steps.backward))


class _Tape:
    """Some tensors' values at each step. One `flow` orders all their writes, which saves a loop four ops for each."""

    def __init__(self, tensors: Tensors, steps: tf.Tensor) -> None:
        self.tensors = list(dict.fromkeys(tensors))
        self._arrays = {t: tf.raw_ops.TensorArrayV3(size=steps, dtype=t.dtype).handle for t in self.tensors}

    def write(self, t: tf.Tensor, values: Values, flow: tf.Tensor) -> tf.Tensor:
        for tensor, array in self._arrays.items():
            flow = tf.raw_ops.TensorArrayWriteV3(handle=array, index=t, value=values[tensor], flow_in=flow)
        return flow

    def read(self, t: tf.Tensor, flow: tf.Tensor) -> Values:
        read = tf.raw_ops.TensorArrayReadV3
        return {x: _like(x, read(handle=a, index=t, flow_in=flow, dtype=x.dtype)) for x, a in self._arrays.items()}

    def joined(self, flow: tf.Tensor) -> Values:
        """Each tensor's rows at all steps, [N, ...]."""
        join = tf.raw_ops.TensorArrayConcatV3
        return {x: _like(x, join(handle=a, flow_in=flow, dtype=x.dtype).value) for x, a in self._arrays.items()}


class _Scan:
    def __init__(
        self, ops: List[tf.Operation], stand_ins: Any, real: Any, state: Tensors, outputs: Tensors, lengths: tf.Tensor
    ) -> None:
        self._before, self._given, self._by_row = map(_flat, stand_ins)
        self._after, self._outputs = state, outputs
        self._ops = varying(ops, _flat(stand_ins), [*state, *outputs])
        for op in self._ops:
            if op.type in ("Merge", "If", "While") or any(tensor.dtype == tf.resource for tensor in op.inputs):
                raise ValueError(f"a step cannot hold a cond, a loop or a resource's op: {op.name}. Try tf.where")
        own = {*_flat(stand_ins), *(tensor for op in self._ops for tensor in op.outputs)}
        read = dict.fromkeys([*(tensor for op in self._ops for tensor in op.inputs), *state, *outputs])
        self._shared = [t for t in read if t not in own and t.dtype.is_floating and t.op.type != "Const"]
        self.inputs = {**dict(zip(_flat(stand_ins), _flat(real))), **{tensor: tensor for tensor in self._shared}}

        self._steps, self._rows = tf.shape(_flat(real[1])[0])[1], tf.size(lengths)
        row = tf.range(self._rows)[:, None]
        self._going = tf.reduce_max((row + 1) * tf.sequence_mask(lengths, self._steps, tf.int32), 0)
        self._going = tf.maximum(self._going, 1)  # [K]: how many rows each step takes
        self._places = (tf.cumsum(self._going, exclusive=True) + row + 1) * tf.cast(row < self._going, tf.int32)
        # All this is made out here, because in a loop even a constant is an op in each turn.
        steps = tf.range(self._steps)
        self._bounds = self._going[:, None], tf.stack([0 * steps, steps], 1), tf.stack([self._going, steps + 1], 1)
        self._axis, self._zero, self._one, self._ones = map(tf.constant, (0, [0], [1], [1, 1]))

    def _entry(self, table: tf.Tensor, t: tf.Tensor) -> tf.Tensor:
        return tf.raw_ops.GatherV2(params=table, indices=t, axis=self._axis)

    def _at(self, t: tf.Tensor, by_step: Values) -> Tuple[Values, Callable[[tf.Tensor], tf.Tensor]]:
        """A step's inputs but the state, and a function that cuts a tensor to that step's rows without a copy."""
        count, begin, end = (self._entry(table, t) for table in self._bounds)

        def rows(tensor: tf.Tensor) -> tf.Tensor:
            return _like(tensor, tf.strided_slice(tensor, self._zero, count, self._one))

        by_step = {**by_step, **{tensor: self.inputs[tensor] for tensor in self._given}}
        values = {
            x: _like(x, tf.strided_slice(by_step[x], begin, end, self._ones, shrink_axis_mask=2)) for x in by_step
        }
        return {**values, **{tensor: rows(self.inputs[tensor]) for tensor in self._by_row}}, rows

    def _by_example(self, joined: tf.Tensor) -> tf.Tensor:
        """[N, ...] to [B, K, ...], with zeros for the rows that a step left out."""
        return tf.gather(tf.pad(joined, [[1, 0]] + [[0, 0]] * (joined.shape.ndims - 1)), self._places)

    def forward(self) -> Tensors:
        """It keeps for the gradient each step's state, and what would be slow or impossible to compute again."""
        costly = [tensor for op in self._ops if op.type in _PRODUCTS or is_random(op) for tensor in op.outputs]
        self._kept, outputs = _Tape([*self._before, *costly], self._steps), _Tape(self._outputs, self._steps)
        wanted = [*self._after, *outputs.tensors, *self._kept.tensors]

        def turn(t: tf.Tensor, state: Tensors, flow: tf.Tensor, kept_flow: tf.Tensor) -> Tuple[Any, ...]:
            values, rows = self._at(t, {})
            found = replay(self._ops, {**values, **dict(zip(self._before, map(rows, state)))}, wanted)
            return [found[x] for x in self._after], outputs.write(t, found, flow), self._kept.write(t, found, kept_flow)

        start = [self.inputs[tensor] for tensor in self._before], 0.0, 0.0
        _, flow, self._kept_flow = loop(turn, start, self._steps, False, _IN_FLIGHT)
        joined = outputs.joined(flow)
        return [self._by_example(joined[tensor]) for tensor in self._outputs]

    def _products_with(self, tensor: tf.Tensor) -> List[tf.Operation]:
        """The ops that read a matrix, or a matrix for each row, if all of them multiply something by it."""
        uses = [op for op in self._ops if tensor in set(op.inputs)]
        is_matrix = tensor.shape.ndims == (3 if tensor in set(self._by_row) else 2) and 1 not in tensor.shape.as_list()
        plain = (
            op.type in _PRODUCTS
            and not op.get_attr(_PRODUCTS[op.type])
            and op.inputs[0] is not tensor
            and op.inputs[0].shape.ndims == tensor.shape.ndims
            for op in uses
        )
        return uses if is_matrix and all(plain) and tensor not in {*self._after, *self._outputs} else []

    def backward(self, *d_outputs: tf.Tensor) -> List[Optional[tf.Tensor]]:
        """The gradients of `inputs`."""
        products = {tensor: self._products_with(tensor) for tensor in (*self._by_row, *self._shared)}
        multiplied = [op for ops in products.values() for op in ops]
        asked = [*(x for x in self.inputs if not products.get(x)), *(op.outputs[0] for op in multiplied)]
        d_after, d_step = _each(stand_in, (self._after, self._outputs))
        pairs = [(y, d_y) for y, d_y in zip([*self._after, *self._outputs], d_after + d_step) if y.dtype.is_floating]
        ops = list(self._ops)
        with recording(ops):
            found = tf.gradients([y for y, _ in pairs], asked, [d_y for _, d_y in pairs], stop_gradients=self._shared)
            d = {x: _like(x, tf.convert_to_tensor(d_x)) for x, d_x in zip(asked, found) if d_x is not None}
            d.update({x: tf.zeros_like(x) for x in self._before if x not in d})
        multiplied = [op for op in multiplied if op.outputs[0] in d]
        of_rows, shared = ([x for x in each if x in d] for each in (self._before + self._by_row, self._shared))
        taped = [*(d[x] for x in self._given if x in d), *(x for op in multiplied for x in _factors(op, d))]
        tape, wanted = _Tape(taped, self._steps), [*(d[x] for x in of_rows + shared), *taped]
        ops = varying(ops, [*self._before, *self._given, *self._by_row, *d_after, *d_step], wanted)

        joining = _paddings(of_rows, self._going - tf.pad(self._going[1:], [[0, 1]]))  # the rows that end at each step

        def turn(t: tf.Tensor, row_sums: Tensors, sums: Tensors, flow: tf.Tensor) -> Tuple[Any, ...]:
            row_sums = _padded(row_sums, {rank: self._entry(table, t) for rank, table in joining.items()})
            carried = dict(zip(of_rows + shared, [*row_sums, *sums]))
            values = {**self._at(t, dict(zip(d_step, d_outputs)))[0], **self._kept.read(t, self._kept_flow)}
            values.update({d_x: carried.pop(x) for x, d_x in zip(self._before, d_after)})
            found = replay(ops, values, wanted)
            new = [_like(x, carried[x] + found[d[x]]) if x in carried else found[d[x]] for x in of_rows + shared]
            return new[: len(of_rows)], new[len(of_rows) :], tape.write(t, found, flow)

        row_zeros = [_like(x, tf.zeros_like(self.inputs[x][:0])) for x in of_rows]
        start = row_zeros, [tf.zeros_like(x) for x in shared], 0.0
        row_sums, sums, flow = loop(turn, start, self._steps, True, _IN_FLIGHT)
        row_sums = _padded(row_sums, _paddings(of_rows, self._rows - self._going[0]))
        joined, gradients = tape.joined(flow), dict(zip(of_rows + shared, [*row_sums, *sums]))
        gradients.update({x: self._by_example(joined[d[x]]) for x in self._given if x in d})
        for op in multiplied:
            gradient = tf.matmul(*(self._all_rows(joined[x]) for x in _factors(op, d)), transpose_a=True)
            gradients[op.inputs[1]] = gradients[op.inputs[1]] + gradient if op.inputs[1] in gradients else gradient
        return [gradients.get(tensor) for tensor in self.inputs]

    def _all_rows(self, joined: tf.Tensor) -> tf.Tensor:
        """A factor of a product at all steps: [N, W] as it is, and [N, M, W] as [B, K M, W]."""
        if joined.shape.ndims == 2:
            return joined
        return tf.reshape(self._by_example(joined), [self._rows, -1, tf.shape(joined)[2]])


def _factors(product: tf.Operation, gradients: Dict[tf.Tensor, tf.Tensor]) -> Tensors:
    """For a product ab, the x and y such that b's gradient is x transposed times y."""
    factors = product.inputs[0], gradients[product.outputs[0]]
    return factors[::-1] if product.get_attr("transpose_b" if product.type == "MatMul" else "adj_y") else factors


def _paddings(tensors: Tensors, added: tf.Tensor) -> Dict[int, tf.Tensor]:
    """For each of the tensors' ranks, what `tf.pad` takes to add so many rows."""
    ranks = sorted({tensor.shape.ndims for tensor in tensors})
    return {rank: added[..., None, None] * tf.constant([[0, 1]] + [[0, 0]] * (rank - 1)) for rank in ranks}


def _padded(tensors: Tensors, paddings: Dict[int, tf.Tensor]) -> Tensors:
    """Each tensor with rows of zeros added, which copies nothing if none are."""
    return [_like(tensor, tf.pad(tensor, paddings[tensor.shape.ndims])) for tensor in tensors]


def _with_any_rows(tensor: tf.Tensor) -> tf.Tensor:
    """The tensor, with its number of rows forgotten."""
    known = tensor.shape.as_list()
    return tensor if known[0] is None else tf.placeholder_with_default(tensor, [None, *known[1:]])


def _like(like: tf.Tensor, tensor: tf.Tensor) -> tf.Tensor:
    """The tensor, known to have another's shape."""
    tensor.set_shape(like.shape)
    return tensor
