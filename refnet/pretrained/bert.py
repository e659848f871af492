"""BERT's layers (Devlin et al. 2019), for one sequence. The weights have the names that transformers gives them.

Shapes: N word pieces, D hidden, A attention heads.
"""

from typing import Callable, Dict, List, Mapping, NamedTuple, Tuple

from refnet.backend import tf


def _gelu(x: tf.Tensor) -> tf.Tensor:
    return x * (0.5 + 0.5 * tf.erf(x * 0.5**0.5))


def _tanh_gelu(x: tf.Tensor) -> tf.Tensor:
    return x * (0.5 + 0.5 * tf.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


ACTIVATIONS: Mapping[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "gelu": _gelu,
    "gelu_new": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "relu": tf.nn.relu,
}


class BertConfig(NamedTuple):
    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int = 2
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12


def shapes(config: BertConfig) -> Dict[str, Tuple[int, ...]]:
    """Every weight that BERT has. A dense layer's is [outputs, inputs]."""
    size, inner = config.hidden_size, config.intermediate_size
    rows = {"word": config.vocab_size, "position": config.max_position_embeddings, "token_type": config.type_vocab_size}
    layers: Dict[str, Tuple[int, ...]] = {"embeddings.LayerNorm": (size,)}
    for number in range(config.num_hidden_layers):
        one: Dict[str, Tuple[int, ...]] = {
            **{f"attention.{name}": (size, size) for name in ("self.query", "self.key", "self.value", "output.dense")},
            "attention.output.LayerNorm": (size,),
            "intermediate.dense": (inner, size),
            "output.dense": (size, inner),
            "output.LayerNorm": (size,),
        }
        layers.update({f"encoder.layer.{number}.{name}": shape for name, shape in one.items()})
    return {
        **{f"embeddings.{name}_embeddings.weight": (count, size) for name, count in rows.items()},
        **{f"{name}.weight": shape for name, shape in layers.items()},
        **{f"{name}.bias": shape[:1] for name, shape in layers.items()},
    }


def hidden_states(
    embedded: tf.Tensor, weight: Callable[[str], tf.Tensor], config: BertConfig, layers: int
) -> List[tf.Tensor]:
    """From the sums [N, D] of the three embeddings: the states [N, D] before the first layer and after each.

    `weight` gives a dense layer's as [inputs, outputs], which multiplies faster.
    """

    def dense(x: tf.Tensor, name: str) -> tf.Tensor:
        return tf.nn.bias_add(tf.matmul(x, weight(f"{name}.weight")), weight(f"{name}.bias"))

    def normalised(x: tf.Tensor, name: str) -> tf.Tensor:
        x -= tf.reduce_mean(x, 1, keepdims=True)
        x *= tf.rsqrt(tf.reduce_mean(tf.square(x), 1, keepdims=True) + config.layer_norm_eps)
        return tf.nn.bias_add(x * weight(f"{name}.LayerNorm.weight"), weight(f"{name}.LayerNorm.bias"))

    def attended(x: tf.Tensor, name: str) -> tf.Tensor:
        heads, width = config.num_attention_heads, config.hidden_size // config.num_attention_heads
        query, key, value = (  # [A, N, D / A]
            tf.transpose(tf.reshape(dense(x, f"{name}.{part}"), [-1, heads, width]), [1, 0, 2])
            for part in ("query", "key", "value")
        )
        weights = tf.nn.softmax(tf.matmul(query * width**-0.5, key, transpose_b=True))
        return tf.reshape(tf.transpose(tf.matmul(weights, value), [1, 0, 2]), [-1, config.hidden_size])

    states = [normalised(embedded, "embeddings")]
    for layer in (f"encoder.layer.{number}" for number in range(layers)):
        x = states[-1]
        x += dense(attended(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
        x = normalised(x, f"{layer}.attention.output")
        x += dense(ACTIVATIONS[config.hidden_act](dense(x, f"{layer}.intermediate.dense")), f"{layer}.output.dense")
        states.append(normalised(x, f"{layer}.output"))
    return states
