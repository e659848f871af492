"""The losses, and `Model`: the network between placeholders and a session.

Shapes: B batch, R rows of a search, T background tokens, K decoder steps.
"""

from contextlib import contextmanager
from typing import Any, Dict, Iterator, Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from refnet.backend import tf
from refnet.batcher import Batch, Counts, Labels, Read, Text
from refnet.corpus.marks import MARKS
from refnet.hybrid_decoder import COPY, PREDICT, REFER, Decision, State
from refnet.network.encoder import Inputs
from refnet.network.network import Network
from refnet.network.optimiser import update
from refnet.runtime.folding import fold_weights
from refnet.runtime.sessions import Call, Held, new_session, on_gpu, refuse_after_fork
from refnet.runtime.workers import Workers
from refnet.settings import Settings

Weights = Mapping[str, np.ndarray]
_ROWS_A_CALL = 32  # the copies for all of a wide beam's would miss the cache
_CACHED_WEIGHTS = 2**19  # how much of the vocabulary's matrix a guess reads
_PAPERS_TERMS = ("switch", "generation", "reference")
_USAGE_WEIGHT = 0.05  # it sums over a hundred words, and is to weigh about as much as the pointers


def _surprise(probability: tf.Tensor) -> tf.Tensor:
    return -tf.log(probability + 1e-10)


def switch_loss(decisions: Decision, labels: Labels) -> tf.Tensor:
    """The sum of -log p_ref at a span's first step, and of -log p_gen at each step outside a span."""
    p_ref, p_gen = decisions.switch[:, :, REFER], decisions.switch[:, :, PREDICT] + decisions.switch[:, :, COPY]
    return tf.reduce_sum(labels.span_steps * _surprise(p_ref) + labels.word_steps * _surprise(p_gen))


def generation_loss(network: Network, decisions: Decision, labels: Labels) -> tf.Tensor:
    """The sum of -log P(target) at every real step, those inside a span too. No other step meets the vocabulary."""

    def at(steps: tf.Tensor) -> tf.Tensor:
        decided = Decision(*(tf.gather_nd(part, steps) for part in decisions))
        backgrounds, targets = tf.gather(network.memory.background, steps[:, 0]), tf.gather_nd(labels.targets, steps)
        return tf.reduce_sum(_surprise(network.word_probability(targets, decided, backgrounds)))

    real = tf.where(labels.real_steps > 0)
    return at(real[::2]) + at(real[1::2])  # two halves, which two cores can take at once


def reference_loss(network: Network, decisions: Decision, labels: Labels) -> tf.Tensor:
    """The sum of -log p_ref, -log start and -log end at a span's first step. No other step meets the pointers."""
    output = tf.reduce_sum(labels.span_steps[:, :, None] * decisions.output, 1)
    pointers = tf.stack(network.point(output, network.memory), 1)  # [B, 2, T]
    right = tf.reduce_sum(pointers * tf.one_hot(labels.span_ends, tf.shape(pointers)[2]), 2)
    pointing = labels.labelled * tf.reduce_sum(_surprise(right), 1)  # [B]
    return tf.reduce_sum(labels.span_steps * (_surprise(decisions.switch[:, :, REFER]) + pointing[:, None]))


def answerability_loss(network: Network, labels: Labels) -> tf.Tensor:
    """Not the paper's: the sum of -log P(whether the turn has an answer)."""
    surprise = tf.nn.sigmoid_cross_entropy_with_logits(labels=labels.answerable, logits=network.answerable_logit)
    return tf.reduce_sum(labels.judged * surprise)


def usage_loss(network: Network, labels: Labels) -> tf.Tensor:
    """Not the paper's: a share of the sum of -log P(whether the response takes a word), over the background."""
    surprise = tf.nn.sigmoid_cross_entropy_with_logits(labels=labels.used, logits=network.usage_logits)
    real = tf.cast(network.encoding.texts[0].mask, tf.float32)
    return _USAGE_WEIGHT * tf.reduce_sum(labels.labelled[:, None] * real * surprise)


class Losses:
    """The terms' sums and counts over some batches."""

    def __init__(self) -> None:
        self._sums, self._counts = np.zeros((2, len(Counts._fields)))

    def add(self, sums: Sequence[float], counts: Counts) -> "Losses":
        self._sums += sums
        self._counts += counts
        return self

    @property
    def counted(self) -> bool:
        return bool(self._counts.any())

    def means(self) -> Dict[str, float]:
        """The paper's three losses, any others that have been counted, and their total."""
        means = (self._sums / np.maximum(self._counts, 1)).tolist()
        every = zip(Counts._fields, means, self._counts)
        terms = {f"{name}_loss": mean for name, mean, count in every if count or name in _PAPERS_TERMS}
        return {"total_loss": sum(means), **terms}


class NotFinite(ArithmeticError):
    """A step's loss or gradient was not finite, so the weights were left as they were."""


class Encoded(NamedTuple):
    """A batch that the device holds for a search."""

    handles: Sequence[np.ndarray]
    first_state: State
    p_answerable: np.ndarray  # [B]
    loss_sums: np.ndarray  # teacher-forced


class Model:
    """RefNet in a graph and session of its own, either to train or to decode. Threads can search it at once."""

    def __init__(
        self, settings: Settings, training: bool = False, workers: Optional[Workers] = None, read_width: int = 0
    ) -> None:
        """`read_width` is the width of a pretrained encoder's vectors, if there is one."""
        self.settings, self._training, self._workers = settings, training, workers or Workers()
        refuse_after_fork()
        self.session = new_session(self._workers.gpu)
        with self.session.graph.as_default():
            self.build_graph(read_width)

    def build_graph(self, read_width: int = 0) -> None:
        """Builds the network and the losses, then the train op or the search's steps."""
        tf.set_random_seed(self.settings.seed)
        self._inputs = background, context, response, labels, read = _placeholders(read_width)
        step = _global_step() if self._training else None
        network = Network(Inputs(background, context, read or None), self.settings, step, on_gpu(self.session))
        decisions, parts = network.teacher_forced(response), self.settings.parts
        terms = Counts(
            switch_loss(decisions, labels) if parts.words and parts.spans else 0.0,
            generation_loss(network, decisions, labels) if parts.words else 0.0,
            reference_loss(network, decisions, labels) if parts.spans else 0.0,
            answerability_loss(network, labels) if self.settings.answerability else 0.0,
            usage_loss(network, labels) if self.settings.learns_usage else 0.0,
        )
        self.loss_sums = tf.stack(terms)
        if self._training:
            self._add_train_op(step)
        else:
            self._add_search_steps(network)
        self._fold = tf.no_op() if self._training else fold_weights(self.session.graph)
        self.variables = {variable.op.name: variable for variable in tf.global_variables()}
        self.shapes = {variable.op.name: tuple(variable.shape) for variable in tf.trainable_variables()}

    def _add_train_op(self, step: tf.Variable) -> None:
        self._counts = tf.placeholder(tf.float32, [len(Counts._fields)], "counts")
        self._counted = tf.placeholder(tf.float32, [], "counted")
        variables, sums = tf.trainable_variables(), self._counted * self.loss_sums
        loss = tf.reduce_sum(sums / tf.maximum(self._counts, 1))
        # Summing in pairs frees each gradient early, and in an order that never varies.
        gradients = tf.gradients(loss, variables, aggregation_method=tf.AggregationMethod.EXPERIMENTAL_TREE)
        *gradients, self._global_sums = self._workers.sum([*gradients, sums])
        self.update = update(dict(zip(variables, gradients)), self._global_sums, step, self.settings)

    def _add_search_steps(self, network: Network) -> None:
        """Each step works on R rows, and `rows` says which example of the held batch each belongs to."""
        first_state = network.start(attend=not self.settings.same_start)
        everything = tf.ones_like(first_state.h[:, 0])
        p_answerable = tf.sigmoid(network.answerable_logit) if self.settings.answerability else everything
        self._rows = max(self.settings.batch_size, _ROWS_A_CALL)
        self._held = Held(self.session, network.memory)
        encoded = (self._held.keep, first_state, p_answerable)
        self._encode = Call(self.session, self._inputs, encoded)
        self._encode_with_losses = Call(self.session, self._inputs, (encoded, self.loss_sums))

        rows, tokens = tf.placeholder(tf.int64, [None], "rows"), tf.placeholder(tf.int64, [None], "tokens")
        everyone, top = tf.placeholder(tf.bool, [], "everyone"), tf.placeholder(tf.int32, [], "top")
        state = _placeholders_like(first_state)
        memory, where = self._held.rows(rows, everyone), (self._held.handles, everyone, rows)
        stepped = network.step(state, tokens, memory)
        decision = _placeholders_like(stepped[1])
        self._step = Call(self.session, (*where, state, tokens), stepped)
        if self.settings.parts.words:
            self._words = Call(self.session, (*where, decision, top), network.likely_words(top, decision, memory))
        common = _CACHED_WEIGHTS // self.settings.hidden_dim
        self.guesses = self.settings.parts.words and self.settings.vocab_size > 4 * common and not on_gpu(self.session)
        if self.guesses:
            self._guess = Call(self.session, (*where, decision), network.guess_word(common, decision, memory))
        if self.settings.parts.spans:
            self._spans = Call(self.session, (*where, decision.output), network.point(decision.output, memory))

    def set_weights(self, weights: Weights) -> None:
        """Takes the variables that `weights` has, and gives the rest their initial values."""
        variables = self.variables
        feed = {variables[name].initializer.inputs[1]: weights[name] for name in variables if name in weights}
        self.session.run([variable.initializer for variable in variables.values()], feed)
        self.session.run(self._fold)

    def get_weights(self) -> Weights:
        """Every variable's value, the optimiser's too."""
        return dict(self.session.run(self.variables))

    def feed(self, batch: Batch) -> Dict[tf.Tensor, Any]:
        """For a training step: this worker's rows of the batch, with the whole batch's counts."""
        share = self._workers.share(len(batch.examples))
        # A worker without rows must still join the others' sums, so it runs one that is not counted.
        arrays = (array[share or [0]] for array in tf.nest.flatten(batch.arrays))
        feed = dict(zip(tf.nest.flatten(self._inputs), arrays))
        return {**feed, self._counts: batch.counts, self._counted: bool(share)}

    def run_train_step(self, batch: Batch) -> Dict[str, float]:
        """Updates the weights and returns the losses from before the update."""
        try:
            sums, _ = self.session.run([self._global_sums, self.update.op], self.feed(batch))
        except tf.errors.InvalidArgumentError as error:
            if error.op is not None and error.op.type == "CheckNumerics":
                raise NotFinite from None
            raise
        return Losses().add(sums, batch.counts).means()

    @contextmanager
    def run_encoder(self, batch: Batch, with_losses: bool = True) -> Iterator[Encoded]:
        """Encodes a batch once for all the calls below."""
        call = self._encode_with_losses if with_losses and any(batch.counts) else self._encode
        with self._held.holding(call, tf.nest.flatten(batch.arrays)) as (handles, fetched):
            c, h, attended, p_answerable, *sums = fetched
            loss_sums = sums[0] if sums else np.zeros(len(Counts._fields))
            yield Encoded(handles, State(c, h, attended), p_answerable, loss_sums)

    def _on_rows(
        self, call: Call, encoded: Encoded, by_row: Sequence[Any], *shared: Any, large: bool = True
    ) -> Sequence[np.ndarray]:
        """A few rows at a time: unless they are the whole batch, each takes a copy of its example's memory."""
        rows, spread = by_row[0], large and self._held.leaves_a_core
        everyone = len(rows) <= self._rows and list(rows) == list(range(len(encoded.p_answerable)))
        where = (*encoded.handles, everyone)
        size = self._rows if len(rows) <= len(encoded.p_answerable) else self._rows // 2  # a beam's are all copies
        parts = [
            call(*where, *(array[start : start + size] for array in by_row), *shared, spread=spread)
            for start in range(0, len(rows), size)
        ]
        return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts)))

    def inference_step(
        self, encoded: Encoded, rows: Sequence[int], state: State, tokens: Sequence[int]
    ) -> Tuple[State, Decision]:
        """Feeds one token to each row."""
        c, h, attended, *decision = self._on_rows(self._step, encoded, (rows, *state, tokens), large=len(rows) > 1)
        return State(c, h, attended), Decision(*decision)

    def run_word_head(
        self, encoded: Encoded, rows: Sequence[int], decision: Decision, top: int
    ) -> Sequence[np.ndarray]:
        """Each row's `Network.likely_words`."""
        return self._on_rows(self._words, encoded, (rows, *decision), top)

    def guess_word(self, encoded: Encoded, row: int, decision: Decision) -> int:
        """One row's `Network.guess_word`, if the model `guesses`."""
        (words,) = self._on_rows(self._guess, encoded, ([row], *decision), large=False)
        return int(words[0])

    def run_span_head(self, encoded: Encoded, rows: Sequence[int], decision: Decision) -> Sequence[np.ndarray]:
        """The distributions [R, T] of a span's start and end."""
        return self._on_rows(self._spans, encoded, (rows, decision.output), large=len(rows) > 1)


def _global_step() -> tf.Variable:
    first = tf.identity(0)  # `set_weights` feeds this, and the constant itself is shared
    return tf.get_variable("global_step", initializer=first, trainable=False, use_resource=False)


def _placeholders(read_width: int) -> Sequence[Any]:
    """One for each of `Batch.arrays`."""

    def ids(rank: int) -> tf.Tensor:
        return tf.placeholder(tf.int64, [None] * rank)  # a GPU would leave int32 on the host

    def numbers(rank: int, *width: int, kind: tf.DType = tf.float32) -> tf.Tensor:
        return tf.placeholder(kind, [*[None] * rank, *width])

    texts = [Text(ids(2), numbers(1, kind=tf.int32)) for _ in range(3)]
    labels = Labels(ids(2), numbers(2), numbers(2), numbers(2), numbers(1), ids(2), numbers(1), numbers(1), numbers(2))
    read = Read(numbers(2, read_width, kind=tf.float16), numbers(1, read_width), numbers(2, MARKS))
    return (*texts, labels, read if read_width else ())


def _placeholders_like(tensors: Any) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.placeholder(tensor.dtype, tensor.shape), tensors)
