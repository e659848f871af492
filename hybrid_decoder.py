"""The hybrid decoder: one step, the switcher, and the word and span heads.

Training, greedy search and beam search all go through `Cell.step`.

Shapes: B rows, T background tokens, J context tokens, K decoder steps, C candidate words,
E embedding, H hidden, V vocabulary.
"""

from typing import Any, Callable, NamedTuple, Tuple

from refnet.attention_util import additive_scores, dot_products, luong_variables, padding_scores, weighted_sum
from refnet.backend import tf
from refnet.corpus.vocabulary import STOP
from refnet.network.encoder import Encoding
from refnet.network.layers import project, small_variable, zero_rows
from refnet.network.lstm import LstmState, gates_of, lstm_step, lstm_variables
from refnet.network.packed import Packed
from refnet.network.words import attention_on, cells_of, linear_of_few, softmax_at
from refnet.settings import Settings

PREDICT, COPY, REFER = range(3)  # the switcher's columns


class Source(NamedTuple):
    """What the decoder reads of the background or the context. It is computed once."""

    values: tf.Tensor  # [B, T, 2H]: m or q
    keys: tf.Tensor  # [B, T, 2H]
    bias: tf.Tensor  # [B, T], added to the scores. It masks the padding: a GPU would keep a boolean mask on the host


Sources = Tuple[Source, ...]  # the background, if the model reads it, and the context


class State(NamedTuple):
    """What one step hands to the next."""

    c: tf.Tensor  # [B, H]
    h: tf.Tensor  # [B, H]
    attended: tf.Tensor  # [B, 4H]: [cb; cq]


class Step(NamedTuple):
    """All that one step computes."""

    state: State
    x: tf.Tensor  # [B, E], the LSTM's input
    attention: Tuple[tf.Tensor, ...]  # on each source: [B, T], [B, J]


class Decision(NamedTuple):
    """What the heads read: [B, ...] at one step, or [B, K, ...] at all."""

    switch: tf.Tensor  # p_predict, p_copy, p_ref
    output: tf.Tensor  # o
    attention: tf.Tensor  # on the background. It has no positions if the decoder does not attend to that


KeysOf = Callable[[tf.Tensor], Tuple[tf.Tensor, Any]]  # from a text's values, its keys and any bias of its positions


class Attention(NamedTuple):
    """The weights of one attention. Additive attention has a v, and Luong's has none."""

    matrix: tf.Tensor
    bias: tf.Tensor
    v: Tuple[tf.Tensor, ...]

    def query(self, c_and_h: tf.Tensor) -> tf.Tensor:
        return tf.nn.xw_plus_b(c_and_h, self.matrix, self.bias)

    def weights(self, c_and_h: tf.Tensor, source: Source) -> tf.Tensor:
        query = self.query(c_and_h)
        scores = _additive_in_halves(source.keys, query, *self.v) if self.v else dot_products(source.keys, query)
        return tf.nn.softmax(scores + source.bias)


def _additive_in_halves(keys: tf.Tensor, query: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
    """`additive_scores`, of which two cores can each take half of the rows."""
    halves = tf.stack([tf.shape(query)[0] // 2, -1])
    return tf.concat([additive_scores(*half, v) for half in zip(tf.split(keys, halves), tf.split(query, halves))], 0)


class Cell(NamedTuple):
    """The weights that a step uses."""

    to_input: Tuple[tf.Tensor, tf.Tensor]  # a matrix and a bias
    lstm: Tuple[tf.Tensor, tf.Tensor]
    attentions: Tuple[Attention, ...]  # on each source

    def step(self, state: State, word: tf.Tensor, sources: Sources) -> Step:
        """Feeds one word's embedding [B, E] to each row."""
        x = tf.nn.xw_plus_b(tf.concat([word, state.attended], 1), *self.to_input)
        z = tf.nn.xw_plus_b(tf.concat([x, state.h], 1), *self.lstm)
        state, attention = self.attend(lstm_step(gates_of(z, state.c.shape[1].value), state.c), sources)
        return Step(state, x, attention)

    def attend(self, state: LstmState, sources: Sources) -> Tuple[State, Tuple[tf.Tensor, ...]]:
        """The state with [cb; cq], and the weights that gave them."""
        c_and_h = tf.concat(state, 1)
        weights = tuple(attention.weights(c_and_h, source) for attention, source in zip(self.attentions, sources))
        attended = tf.concat([weighted_sum(a, source.values) for a, source in zip(weights, sources)], 1)
        return State(state.c, state.h, attended), weights


def hybrid_decoder(cell: Cell, first: State, sources: Sources, words: tf.Tensor, packed: Packed) -> Step:
    """Feeds whole responses, and returns each word's step, both packed. `teacher_forced` adds a gradient."""

    def turn(state: State, word: tf.Tensor, sources: Sources) -> Tuple[State, Step]:
        step = cell.step(state, word, sources)
        return step.state, step

    like = Step(first, words, tuple(source.bias for source in sources))
    return packed.scan(turn, first, words, sources, outputs_like=like)[1]


def _linear(scope: str, input_size: int, size: int) -> Tuple[tf.Variable, tf.Variable]:
    with tf.variable_scope(scope):
        matrix = tf.get_variable("Matrix", [input_size, size])
        return matrix, tf.get_variable("Bias", [size], initializer=tf.zeros_initializer())


def _additive(scope: str, key_name: str, v_name: str, settings: Settings) -> Tuple[Attention, KeysOf]:
    width = 2 * settings.hidden_dim
    key_weights = tf.reshape(tf.get_variable(key_name, [1, 1, width, width]), [width, width])
    attention = Attention(*_linear(f"{scope}/Linear", width, width), (tf.get_variable(v_name, [width]),))
    return attention, lambda values: (project(values, key_weights), 0.0)


def _luong(scope: str, positions: int, settings: Settings) -> Tuple[Attention, KeysOf]:
    size = settings.hidden_dim
    with tf.variable_scope(scope):
        alpha, bias = luong_variables(size, 2 * size, positions if settings.position_bias else None)
    attention = Attention(tf.pad(alpha, [[size, 0], [0, 0]]), tf.zeros([2 * size]), ())  # its query is h alone, not c
    return attention, lambda values: (values, 0.0 if bias is None else bias[: tf.shape(values)[1]])


def _attention(scope: str, key_name: str, v_name: str, positions: int, settings: Settings) -> Tuple[Attention, KeysOf]:
    if settings.attention == "luong":
        return _luong(scope, positions, settings)
    return _additive(scope, key_name, v_name, settings)


class HybridDecoder:
    """The recurrence and the switcher."""

    def __init__(self, settings: Settings) -> None:
        size, emb, parts = settings.hidden_dim, settings.emb_dim, settings.parts
        background = ("background_attention", "W_h", "v", settings.max_bac_enc_steps)
        context = ("context_attention", "W_q", "v_q", settings.max_con_enc_steps)
        read = (background, context) if parts.background else (context,)
        self._reads_background = parts.background
        self._attended = 2 * size * len(read)  # the width of [cb; cq]
        self._actions = 1 + parts.copies + parts.spans  # the switcher's first so many columns
        with tf.variable_scope("hybrid_decoder/attention_decoder"):
            attentions, self._keys_of = zip(*(_attention(*names, settings) for names in read))
            to_input = _linear("Linear", emb + self._attended, emb)
            self.cell = Cell(to_input, lstm_variables(emb, size, settings.rand_unif_init_mag), attentions)
            if self._actions > 1:
                self._switcher = _linear("calculate_switcher/Linear", self._attended + 2 * size + emb, self._actions)
            self._output = _linear("AttnOutputProjection/Linear", size + self._attended, size)

    def sources(self, encoding: Encoding) -> Sources:
        """Takes out of the loop all that no step changes."""
        sources = []
        for keys_of, (values, mask) in zip(self._keys_of, encoding.texts):
            keys, bias = keys_of(values)
            sources.append(Source(values, keys, padding_scores(mask) + bias))
        return tuple(sources)

    def start(self, state: LstmState, sources: Sources, attend: bool) -> State:
        """The state before the first step. The paper attends from it in decoding but not in training."""
        if attend:
            return self.cell.attend(state, sources)[0]
        return State(state.c, state.h, zero_rows(tf.shape(state.h)[0], self._attended))

    def step(self, state: State, word: tf.Tensor, sources: Sources) -> Tuple[State, Decision]:
        """Feeds one word's embedding [B, E] to each row."""
        step = self.cell.step(state, word, sources)
        return step.state, self.read_out(step)

    def read_out(self, step: Step) -> Decision:
        """The switcher and the output o."""
        c, h, attended = step.state
        output = tf.nn.xw_plus_b(tf.concat([h, attended], 1), *self._output)
        attention = step.attention[0] if self._reads_background else h[:, :0]
        if self._actions == 1:
            return Decision(_always(PREDICT, output), output, attention)
        switch = tf.nn.softmax(tf.nn.xw_plus_b(tf.concat([attended, c, h, step.x], 1), *self._switcher))
        return Decision(tf.pad(switch, [[0, 0], [0, 3 - self._actions]]), output, attention)


def _always(action: int, output: tf.Tensor) -> tf.Tensor:
    return tf.one_hot(tf.fill(tf.shape(output)[:1], action), 3)


class NoDecoder:
    """What stands for the decoder in a model that only quotes: the first state, which no word moves, is o."""

    def sources(self, encoding: Encoding) -> Sources:
        return ()

    def start(self, state: LstmState, sources: Sources, attend: bool) -> State:
        return State(state.h, state.h, state.h)

    def step(self, state: State, word: tf.Tensor, sources: Sources) -> Tuple[State, Decision]:
        return state, Decision(_always(REFER, state.h), state.h, state.h[:, :0])


class WordHead:
    """Generation decoding: a word is predicted from the vocabulary or copied from the background."""

    def __init__(self, settings: Settings) -> None:
        self._size, self._copies = settings.vocab_size, settings.parts.copies
        with tf.variable_scope("generation_decoding"):
            self._w = small_variable("w", (settings.hidden_dim, self._size), settings)
            self._v = small_variable("v", (self._size,), settings)

    def probability(self, words: tf.Tensor, decision: Decision, background: tf.Tensor) -> tf.Tensor:
        """P(w) of one extended id [B] a row."""
        words = words[:, None]
        softmax = softmax_at(decision.output, self._w, self._v, self._cells(words))
        return tf.add(*self._parts(words, softmax, decision, background))[:, 0]

    def likeliest(self, top: tf.Tensor, decision: Decision, background: tf.Tensor) -> Tuple[tf.Tensor, ...]:
        """Words [B, C], with repeats: STOP, and at least the `top` likeliest. Then their predicted and copied parts."""
        softmax = tf.nn.softmax(linear_of_few(decision.output, self._w, self._v))
        # A word outside the background can only be predicted, so these candidates hold the likeliest.
        best = tf.cast(tf.nn.top_k(softmax, tf.minimum(top, self._size)).indices, tf.int64)
        words = tf.concat([tf.zeros_like(best[:, :1]) + STOP, best, *[background] * self._copies], 1)
        return (words, *self._parts(words, tf.gather_nd(softmax, self._cells(words)), decision, background))

    def guess(self, common: int, decision: Decision, background: tf.Tensor) -> tf.Tensor:
        """Roughly the likeliest word [B], as if only so many of the commonest could be predicted."""
        softmax = tf.nn.softmax(tf.nn.xw_plus_b(decision.output, self._w[:, :common], self._v[:common]))
        others = self._size - common + tf.shape(background)[1]
        by_word = tf.pad(decision.switch[:, PREDICT, None] * softmax, [[0, 0], [0, others]])
        if self._copies:
            copied = decision.switch[:, COPY, None] * decision.attention
            by_word = tf.tensor_scatter_add(by_word, cells_of(background), copied)
        return tf.nn.top_k(by_word).indices[:, 0]

    def _cells(self, words: tf.Tensor) -> tf.Tensor:
        return cells_of(tf.minimum(words, self._size - 1))

    def _parts(
        self, words: tf.Tensor, softmax: tf.Tensor, decision: Decision, background: tf.Tensor
    ) -> Tuple[tf.Tensor, ...]:
        """The predicted and the copied part of P(w), from the softmax at those words."""
        predicted = tf.cast(words < self._size, tf.float32) * softmax
        copied = attention_on(words, background, decision.attention, self._size) if self._copies else 0 * predicted
        return decision.switch[:, PREDICT, None] * predicted, decision.switch[:, COPY, None] * copied


class SpanSource(NamedTuple):
    m: tf.Tensor  # [B, T, 2H]
    keys: tf.Tensor  # m W_b
    padding: tf.Tensor  # [B, T]


class SpanHead:
    """Reference decoding: two hops, to a span's first token and then to its last."""

    def __init__(self, settings: Settings) -> None:
        size = settings.hidden_dim
        with tf.variable_scope("reference_decoding"):
            self._key_weights = tf.get_variable("W_b", [2 * size, 2 * size])
            self._query = (
                small_variable("W_step", (size, 2 * size), settings),
                small_variable("bias_step", (2 * size,), settings),
            )
            self._v = tf.get_variable("v", [2 * size])
            self._hop = _mlp_hop(settings) if settings.multi_hop_span_pre_mode == "mlp" else _gru_hop(settings)

    def source(self, m: tf.Tensor, mask: tf.Tensor) -> SpanSource:
        """What the pointers read of the background. It is computed once."""
        return SpanSource(m, project(m, self._key_weights), padding_scores(mask))

    def point(self, output: tf.Tensor, source: SpanSource) -> Tuple[tf.Tensor, tf.Tensor]:
        """The distributions [B, T] of the span's start and end, from o [B, H]."""
        m, keys, padding = source

        def pointer(z: tf.Tensor) -> tf.Tensor:
            return tf.nn.softmax(additive_scores(keys, tf.nn.xw_plus_b(z, *self._query), self._v) + padding)

        start = pointer(output)
        return start, pointer(self._hop(output, weighted_sum(start, m)))


Hop = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def _mlp_hop(settings: Settings) -> Hop:
    size = settings.hidden_dim
    weights, bias = small_variable("W_mlp", (3 * size, size), settings), small_variable("bias_mlp", (size,), settings)
    return lambda output, r: tf.nn.xw_plus_b(tf.concat([output, r], 1), weights, bias)


def _gru_hop(settings: Settings) -> Hop:
    uniform = tf.random_uniform_initializer(-settings.rand_unif_init_mag, settings.rand_unif_init_mag)
    cell = tf.nn.rnn_cell.GRUCell(settings.hidden_dim, kernel_initializer=uniform)
    cell(tf.zeros([1, 2 * settings.hidden_dim]), cell.zero_state(1, tf.float32))  # makes its variables in this scope
    return lambda output, r: cell(r, output)[0]
