"""The whole graph: placeholders, the loss, the train op, and the steps that a search calls.

Shapes: B batch, R rows of a search, T background tokens, K decoder steps, C candidate words.
"""

import copy
from typing import Any, Callable, Dict, Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from refnet.backend import new_session, prepared_call, tf
from refnet.batcher import Batch, Counts
from refnet.corpus.vocabulary import STOP, UNK
from refnet.hybrid_decoder import (
    COPY,
    PREDICT,
    REFER,
    HybridDecoder,
    Sources,
    SpanHead,
    State,
    WordHead,
    hybrid_decoder,
)
from refnet.network.encoder import Encoding, Text, encode
from refnet.network.layers import small_variable
from refnet.runtime.workers import Workers
from refnet.settings import Settings

Weights = Mapping[str, np.ndarray]

# The arrays of a Batch that the graph reads: type and rank.
_INPUTS = {
    "background": (tf.int32, 2),
    "background_lengths": (tf.int32, 1),
    "context": (tf.int32, 2),
    "context_lengths": (tf.int32, 1),
    "inputs": (tf.int32, 2),
    "targets": (tf.int32, 2),
    "target_lengths": (tf.int32, 1),
    "span_steps": (tf.float32, 2),
    "switch_steps": (tf.float32, 2),
    "labelled": (tf.float32, 1),
    "span_ends": (tf.int32, 2),
}


class NotFinite(ArithmeticError):
    """A step's loss or gradient was not finite, so the weights were left as they were."""


class Memory(NamedTuple):
    """All that a search needs of an encoded batch."""

    background: tf.Tensor
    m: tf.Tensor
    q: tf.Tensor
    span_keys: tf.Tensor
    sources: Sources


def mean_losses(sums: Sequence[float], counts: Sequence[float]) -> Dict[str, float]:
    """The named losses, from each term's sum and count."""
    terms = {f"{name}_loss": float(total / max(count, 1)) for name, total, count in zip(Counts._fields, sums, counts)}
    return {"total_loss": sum(terms.values()), **terms}


def _surprise(probability: tf.Tensor) -> tf.Tensor:
    return -tf.log(probability + 1e-10)


def _held(memory: Memory, rows: tf.Tensor) -> Tuple[tf.Operation, Memory]:
    """An op that keeps the memory on the device, outside any checkpoint, and some rows of what it last kept."""
    stores, gathered = [], []
    for part in tf.nest.flatten(memory):
        variable = tf.Variable(tf.zeros([0], part.dtype), trainable=False, collections=[], validate_shape=False)
        stores.append(tf.assign(variable, part, validate_shape=False))
        gathered.append(tf.gather(variable, rows))
        gathered[-1].set_shape(part.shape)
    return tf.group(stores), tf.nest.pack_sequence_as(memory, gathered)


class Model:
    """RefNet in a graph and session of its own, either to train or to decode."""

    def __init__(self, settings: Settings, training: bool = False, workers: Optional[Workers] = None) -> None:
        self.settings = settings
        self._training = training
        self._workers = workers or Workers()
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.build_graph()
        self._open_session()

    def _open_session(self) -> None:
        self.session = new_session(self.graph, self._workers.gpu)
        self._calls: Dict[str, Callable[..., Any]] = {}

    def twin(self) -> "Model":
        """The same graph and weights in another session, which can search another batch meanwhile."""
        twin = copy.copy(self)
        twin._open_session()
        twin.set_weights(self.get_weights())
        return twin

    def build_graph(self) -> None:
        """Builds the encoder and the loss, then the train op or the search's steps."""
        settings = self.settings
        tf.set_random_seed(settings.seed)
        self._in = {name: tf.placeholder(kind, [None] * rank, name) for name, (kind, rank) in _INPUTS.items()}
        self._counts = tf.placeholder(tf.float32, [len(Counts._fields)], "counts")
        with tf.variable_scope("seq2seq", use_resource=False):
            self._embedding = small_variable("embedding/embedding", (settings.vocab_size, settings.emb_dim), settings)
            background = Text(self._in["background"], self._in["background_lengths"])
            context = Text(self._in["context"], self._in["context_lengths"])
            encoding = encode(background, context, self._embed, settings)
            self._decoder, self._words, self._spans = HybridDecoder(settings), WordHead(settings), SpanHead(settings)
        sources = self._decoder.sources(encoding)
        self._memory = Memory(self._in["background"], encoding.m, encoding.q, self._spans.keys(encoding.m), sources)
        self._loss_sums = self._add_loss(encoding)
        if self._training:
            self._add_train_op()
        else:
            self._add_search_steps(encoding)
        self.variables = {variable.op.name: variable for variable in tf.global_variables()}

    def _embed(self, ids: tf.Tensor) -> tf.Tensor:
        known = tf.where(ids < self.settings.vocab_size, ids, tf.fill(tf.shape(ids), UNK))
        return tf.gather(self._embedding, known)

    def _add_loss(self, encoding: Encoding) -> tf.Tensor:
        """The teacher-forced sums of the three terms, in the order of `Counts`."""
        fed, decoder, memory = self._in, self._decoder, self._memory
        first = decoder.start(encoding.first_state, memory.sources, attend=False)
        word_inputs = decoder.word_inputs(self._embed(fed["inputs"]))
        states = hybrid_decoder(decoder, first, memory.sources, word_inputs, fed["target_lengths"])
        switch, output = decoder.read_out(states, memory.m, memory.q)  # [B, K, 3], [B, K, H]

        refer = tf.reduce_sum(fed["span_steps"] * _surprise(switch[:, :, REFER]))
        generating = fed["switch_steps"] - fed["span_steps"]
        generate = tf.reduce_sum(generating * _surprise(switch[:, :, PREDICT] + switch[:, :, COPY]))

        # Only real steps meet the vocabulary.
        real = tf.where(tf.sequence_mask(fed["target_lengths"], tf.shape(fed["targets"])[1]))
        targets, outputs, switches, attention = (
            tf.gather_nd(tensor, real) for tensor in (fed["targets"], output, switch, states.background_attention)
        )
        predicted, copied = self._words.probabilities(
            targets[:, None], self._words.logits(outputs), switches, attention, tf.gather(memory.background, real[:, 0])
        )

        # Only the span step meets the pointers.
        at_span = tf.reduce_sum(tf.expand_dims(fed["span_steps"], 2) * output, 1)
        pointers = tf.stack(self._spans.point(at_span, memory.span_keys, memory.m, encoding.background_mask), 1)
        right = tf.reduce_sum(pointers * tf.one_hot(fed["span_ends"], tf.shape(pointers)[2]), 2)  # [B, 2]
        counted = fed["labelled"] * tf.reduce_sum(fed["span_steps"], 1)
        point = tf.reduce_sum(tf.expand_dims(counted, 1) * _surprise(right))

        return tf.stack([refer + generate, tf.reduce_sum(_surprise(predicted + copied)), refer + point])

    def _add_train_op(self) -> None:
        variables = tf.trainable_variables()
        loss = tf.reduce_sum(self._loss_sums / tf.maximum(self._counts, 1))
        # Summing in pairs frees each gradient early, and in an order that never varies.
        gradients = tf.gradients(loss, variables, aggregation_method=tf.AggregationMethod.EXPERIMENTAL_TREE)
        own_sums = self._loss_sums * tf.cast(tf.is_finite(self._counts), tf.float32)
        *gradients, self._global_sums = self._workers.sum([*gradients, own_sums])
        self.gradients = {v.op.name: tf.convert_to_tensor(g) for v, g in zip(variables, gradients)}

        # The norm takes the embedding's gradient one row per token, as the published code's does.
        # Every update waits for it, so a failed check changes nothing.
        self.gradient_norm = tf.global_norm(gradients)
        norm = tf.check_numerics(self.gradient_norm + 0 * tf.reduce_sum(self._global_sums), "loss or gradient")
        clipped, _ = tf.clip_by_global_norm(list(self.gradients.values()), self.settings.max_grad_norm, norm)
        step = tf.get_variable("global_step", initializer=0, trainable=False, use_resource=False)
        self._train_op = tf.train.AdamOptimizer(self.settings.lr).apply_gradients(zip(clipped, variables), step)

    def _add_search_steps(self, encoding: Encoding) -> None:
        """Each step works on R rows. `_rows` says which example of the batch each belongs to."""
        decoder = self._decoder
        self._first_state = decoder.start(
            encoding.first_state, self._memory.sources, attend=not self.settings.same_start
        )
        self._state = State(*(tf.placeholder(part.dtype, part.shape) for part in self._first_state))
        self._rows = tf.placeholder(tf.int32, [None], "rows")
        self._hold, memory = _held(self._memory, self._rows)

        self._tokens = tf.placeholder(tf.int32, [None], "tokens")
        word_input = decoder.word_inputs(self._embed(self._tokens[:, None]))[:, 0]
        self._next_state = decoder.step(self._state, word_input, memory.sources)

        switch, output = decoder.read_out(State(*(part[:, None] for part in self._state)), memory.m, memory.q)
        self._switch, self._output = switch[:, 0], output[:, 0]
        self._pointers = self._spans.point(self._output, memory.span_keys, memory.m, memory.sources.background.mask)

        # A word outside the background can only be predicted, so these candidates hold the likeliest.
        self._top = tf.placeholder(tf.int32, [], "top")
        logits = self._words.logits(self._output)
        likeliest = tf.nn.top_k(logits, tf.minimum(self._top, self.settings.vocab_size)).indices
        words = tf.concat([tf.fill([tf.size(self._rows), 1], STOP), likeliest, memory.background], 1)
        attention = self._state.background_attention
        self._candidates = (
            words,
            *self._words.probabilities(words, logits, self._switch, attention, memory.background),
        )

    def set_weights(self, weights: Weights) -> None:
        """Takes the variables that `weights` has, and gives the rest their initial values."""
        variables = self.variables
        feed = {variables[name].initializer.inputs[1]: weights[name] for name in variables if name in weights}
        self.session.run([variable.initializer for variable in variables.values()], feed)

    def get_weights(self) -> Weights:
        """Every variable's value, the optimiser's too."""
        return dict(self.session.run(self.variables))

    def feed(self, batch: Batch) -> Dict[tf.Tensor, Any]:
        """The batch's arrays; in training, this worker's rows with the whole batch's counts."""
        rows, counts = self._workers.share(len(batch.examples)), batch.counts
        if not rows:  # more workers than examples: this one runs a row that counts for nothing
            rows, counts = range(1), Counts(np.inf, np.inf, np.inf)
        feed = {placeholder: getattr(batch, name)[rows] for name, placeholder in self._in.items()}
        return {**feed, self._counts: counts} if self._training else feed

    def run_train_step(self, batch: Batch) -> Dict[str, float]:
        """Updates the weights and returns the losses from before the update."""
        try:
            sums, _ = self.session.run([self._global_sums, self._train_op], self.feed(batch))
        except tf.errors.InvalidArgumentError as error:
            if error.op is not None and error.op.type == "CheckNumerics":
                raise NotFinite from None
            raise
        return mean_losses(sums, batch.counts)

    def run_encoder(self, batch: Batch) -> Tuple[State, np.ndarray]:
        """Encodes a batch once for the search's first state, the loss's sums, and the calls below."""
        with_losses = [self._loss_sums] if batch.counts.generation else []
        _, state, *sums = self.session.run([self._hold, self._first_state, *with_losses], self.feed(batch))
        return state, sums[0] if sums else np.zeros(len(Counts._fields))

    def _call(self, name: str, feeds: Sequence[tf.Tensor], fetches: Sequence[tf.Tensor]) -> Callable[..., Any]:
        if name not in self._calls:
            self._calls[name] = prepared_call(self.session, feeds, fetches)
        return self._calls[name]

    def inference_step(self, rows: Sequence[int], state: State, tokens: Sequence[int]) -> State:
        """Feeds one token to each row."""
        step = self._call("step", [self._rows, self._tokens, *self._state], self._next_state)
        return State(*step(rows, tokens, *state))

    def run_switcher(self, rows: Sequence[int], state: State) -> Sequence[np.ndarray]:
        """The switcher's probabilities [R, 3], and the output o that the two heads read."""
        return self._call("switcher", [self._rows, *self._state], [self._switch, self._output])(rows, *state)

    def run_word_head(
        self, rows: Sequence[int], attention: np.ndarray, switch: np.ndarray, output: np.ndarray, top: int
    ) -> Sequence[np.ndarray]:
        """Words [R, C], with repeats: STOP, and at least the `top` likeliest; their predicted and copied parts."""
        feeds = [self._rows, self._state.background_attention, self._switch, self._output, self._top]
        return self._call("words", feeds, self._candidates)(rows, attention, switch, output, top)

    def run_span_head(self, rows: Sequence[int], output: np.ndarray) -> Sequence[np.ndarray]:
        """The distributions [R, T] of a span's start and end."""
        return self._call("spans", [self._rows, self._output], self._pointers)(rows, output)
