"""BERT's layers (Devlin et al. 2019), for one sequence. The weights have the names that transformers gives them.

Shapes: N pieces, D hidden, A attention heads.
"""

from typing import Callable, Dict, List, Mapping, Optional, Sequence

import numpy as np

from refnet.backend import building, fast_bfloat16, tf
from refnet.pretrained.architectures import HEAD, Config
from refnet.runtime.devices import choose_gpu
from refnet.runtime.sessions import Call, new_session

# Each layer is the sum of two halves, so that a lone text can use two cores and get the result that it has on one.
_PARTS = 2


def _gelu(x: tf.Tensor) -> tf.Tensor:
    return x * (0.5 + 0.5 * tf.erf(x * 0.5**0.5))


def _tanh_gelu(x: tf.Tensor) -> tf.Tensor:
    return x * (0.5 + 0.5 * tf.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


_ACTIVATIONS = {"gelu": _gelu, "gelu_new": _tanh_gelu, "gelu_pytorch_tanh": _tanh_gelu, "relu": tf.nn.relu}


def _parts(count: int, unit: int = 1) -> List[slice]:
    return [slice(part[0] * unit, (part[-1] + 1) * unit) for part in np.array_split(range(count), min(_PARTS, count))]


class _Layers:
    """Builds the graph. Products with a matrix are of the type `kind`, and the states between layers are float32."""

    def __init__(self, config: Config, weights: Mapping[str, np.ndarray], kind: tf.DType) -> None:
        self._config, self._weights, self._kind = config, weights, kind
        self.values: Dict[tf.Variable, np.ndarray] = {}

    def _variable(self, value: np.ndarray, kind: tf.DType = tf.float32) -> tf.Variable:
        variable = tf.Variable(tf.placeholder(kind, value.shape), use_resource=False)
        self.values[variable] = value
        return variable

    def dense(self, x: tf.Tensor, name: str, outputs: slice = slice(None)) -> tf.Tensor:
        matrix, bias = (self._weights[f"{name}.{part}"][outputs].T for part in ("weight", "bias"))
        return tf.nn.bias_add(x @ self._variable(matrix, x.dtype), self._variable(bias, x.dtype))

    def normalised(self, x: tf.Tensor, name: str) -> tf.Tensor:
        scale, shift = (self._variable(self._weights[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        x -= tf.reduce_mean(x, 1, keepdims=True)
        x *= tf.rsqrt(tf.reduce_mean(tf.square(x), 1, keepdims=True) + self._config.layer_norm_eps)
        return tf.nn.bias_add(x * scale, shift)

    def _residual(
        self, x: tf.Tensor, name: str, inner: Callable[[tf.Tensor, slice], tf.Tensor], parts: Sequence[slice]
    ) -> tf.Tensor:
        """LayerNorm(x + Linear(inner(x))), where `inner` gives a part of its columns at a time."""
        matrix, bias = (self._weights[f"{name}.dense.{part}"] for part in ("weight", "bias"))
        given = tf.cast(x, self._kind)
        for part in parts:
            x += tf.cast(inner(given, part) @ self._variable(matrix.T[part], self._kind), tf.float32)
        return self.normalised(tf.nn.bias_add(x, self._variable(bias)), name)

    def layer(self, x: tf.Tensor, name: str) -> tf.Tensor:
        config = self._config
        width = config.hidden_size // config.num_attention_heads

        def attended(x: tf.Tensor, part: slice) -> tf.Tensor:
            heads = (part.stop - part.start) // width
            flat = (self.dense(x, f"{name}.attention.self.{of}", part) for of in ("query", "key", "value"))
            query, key, value = (tf.transpose(tf.reshape(y, [-1, heads, width]), [1, 0, 2]) for y in flat)
            weights = tf.nn.softmax(tf.matmul(query * width**-0.5, key, transpose_b=True))  # [A, N, N]
            return tf.reshape(tf.transpose(weights @ value, [1, 0, 2]), [-1, heads * width])

        def widened(x: tf.Tensor, part: slice) -> tf.Tensor:
            return _ACTIVATIONS[config.hidden_act](self.dense(x, f"{name}.intermediate.dense", part))

        x = self._residual(x, f"{name}.attention.output", attended, _parts(config.num_attention_heads, width))
        return self._residual(x, f"{name}.output", widened, _parts(config.intermediate_size))


class Bert:
    """The encoder in a session of its own. Threads may share it."""

    def __init__(
        self,
        config: Config,
        weights: Mapping[str, np.ndarray],
        layer: int,
        with_head: bool = False,
        bfloat16: Optional[bool] = None,
        gpu: Optional[int] = None,
    ) -> None:
        self._words, positions = (weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position"))
        self._positions = positions[config.first_position :]
        self._types = weights.get("embeddings.token_type_embeddings.weight", np.zeros_like(positions[:1]))
        self.bfloat16 = fast_bfloat16() and not choose_gpu(gpu) if bfloat16 is None else bfloat16
        self.session = new_session(gpu, note=", with bfloat16 for the pretrained encoder" * self.bfloat16)
        layers = _Layers(config, weights, tf.bfloat16 if self.bfloat16 else tf.float32)
        with building(self.session.graph):
            embedded = tf.placeholder(tf.float32, [None, config.hidden_size])
            states = [layers.normalised(embedded, "embeddings")]
            for number in range(config.num_hidden_layers if with_head else layer):
                states.append(layers.layer(states[-1], f"encoder.layer.{number}"))
            scores = layers.dense(states[-1], HEAD) if with_head else embedded[:, :0]
            self._run = Call(self.session, embedded, [states[layer], scores])
        for variable, value in layers.values.items():
            self.session.run(variable.initializer, {variable.initializer.inputs[1]: value})

    def __call__(self, ids: Sequence[int], types: Sequence[int], spread: bool = False) -> List[np.ndarray]:
        """The states [N, D] after `layer`, and the head's start and end scores [N, 2], or [N, 0] without it."""
        of_types = self._types[np.minimum(types, len(self._types) - 1)]
        return self._run(self._words[list(ids)] + self._positions[: len(ids)] + of_types, spread=spread)
