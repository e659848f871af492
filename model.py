"""The model from top to bottom, between placeholders and a session.

Shapes: B batch, R rows of a search, T background tokens.
"""

from contextlib import contextmanager
from functools import partial
from typing import Any, Dict, Iterator, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

import numpy as np

from refnet import losses
from refnet.backend import building, tf
from refnet.batcher import Batch, Labels, Read, Text
from refnet.hybrid_decoder import Decision, first_state, hybrid_decoder, likely_words, memory_of, point, step
from refnet.network.encoder import embed, encode
from refnet.network.heads import answerable_logit
from refnet.network.layers import dropout, seeded_by_name
from refnet.network.optimiser import update
from refnet.network.standard import standardised
from refnet.runtime.folding import fold_weights
from refnet.runtime.held import Held, Holding
from refnet.runtime.sessions import new_session, on_gpu, refuse_after_fork, saver
from refnet.runtime.workers import Workers
from refnet.settings import Settings

Weights = Mapping[str, np.ndarray]
Rows = Union[Sequence[int], np.ndarray]  # each row's example in the batch
_LARGE_MATRIX = 1_000_000  # weights


class NotFinite(ArithmeticError):
    """A step's loss or gradient was not finite, so the weights were left as they were."""


class Encoded(NamedTuple):
    """A batch that the device holds for a search."""

    holding: Holding
    first_state: Any  # the decoder's: a nest of arrays with B rows
    p_answerable: np.ndarray  # [B]
    terms: Mapping[str, np.ndarray]  # each loss's sum and count, if they were asked for


class Model:
    """RefNet in a graph and session of its own, either to train or to decode. Threads can search it at once."""

    def __init__(
        self, settings: Settings, training: bool = False, workers: Optional[Workers] = None, read: Optional[Read] = None
    ) -> None:
        """`read` has the widths of what a pretrained encoder gives, if there is one."""
        self.settings, self._training, self._workers = settings, training, workers or Workers()
        refuse_after_fork()
        self.session = new_session(self._workers.gpu)
        with building(self.session.graph):
            self._inputs = _placeholders(read)
            self.build_graph()

    def build_graph(self) -> None:
        """Encodes, decodes and names the losses. Then it adds the train op, or the steps of a search."""
        settings, (background, context, response, labels, read) = self.settings, self._inputs
        tf.set_random_seed(settings.seed)
        global_step = tf.Variable(0, False, name="global_step", use_resource=False) if self._training else None
        drop = dropout(global_step, self._workers.rank, settings)

        with tf.variable_scope("seq2seq", reuse=tf.AUTO_REUSE, use_resource=False, custom_getter=seeded_by_name):
            read = standardised(read) if read else None
            encoding = encode(background, context, read, drop, settings, on_gpu(self.session))
            memory = memory_of(background, encoding, settings)
            decisions = hybrid_decoder(response, encoding.first_state, memory, settings)
            answerable = None
            if settings.answerability:
                start = point(encoding.first_state.h, memory, settings)[0] if settings.parts.spans else None
                answerable = answerable_logit(encoding, start, read, drop)
            forward = losses.Forward(encoding, memory, decisions, answerable)
            self.terms = losses.terms(forward, labels, settings)
            if not self._training:
                self._add_search_steps(forward)
        self.shapes = {v.op.name: tuple(v.shape.as_list()) for v in tf.global_variables("seq2seq/")}

        if self._training:
            self._add_train_op(global_step)
        self._fold = tf.no_op() if self._training else fold_weights(self.session.graph)
        self.variables = {variable.op.name: variable for variable in tf.global_variables()}
        self.save = saver(self.session, self.variables)

    def _add_train_op(self, global_step: tf.Variable) -> None:
        """Each worker's sums are divided by the counts of all, so that the gradients add up to the whole batch's."""
        self._counted = tf.placeholder(tf.float32, [], "counted")
        own = self._counted * tf.stack(list(self.terms.values()))
        (whole,) = self._workers.sum([tf.stop_gradient(own)])
        self._whole_terms = dict(zip(self.terms, tf.unstack(whole, len(self.terms))))
        self.loss, variables = tf.reduce_sum(own[:, 0] / tf.maximum(whole[:, 1], 1)), tf.trainable_variables()
        # Summing in pairs frees each gradient early, and in an order that never varies.
        gradients = tf.gradients(self.loss, variables, aggregation_method=tf.AggregationMethod.EXPERIMENTAL_TREE)
        used = {variable: gradient for variable, gradient in zip(variables, gradients) if gradient is not None}
        self.update = update(dict(zip(used, self._workers.sum(list(used.values())))), whole, global_step, self.settings)

    def _add_search_steps(self, forward: losses.Forward) -> None:
        """Each step works on R rows, and reads the memory of the examples that they belong to."""
        settings, (encoding, memory, _, answerable) = self.settings, forward
        first = first_state(encoding.first_state, memory, not settings.same_start, settings)
        p_answerable = tf.ones_like(encoding.first_state.h[:, 0]) if answerable is None else tf.sigmoid(answerable)
        self._held = held = Held(self.session, memory, settings.batch_size)
        self._encode = [held.keeping(self._inputs, (first, p_answerable, terms)) for terms in ({}, self.terms)]

        state, tokens, top = held.fed(first), tf.placeholder(tf.int64, [None]), tf.placeholder(tf.int32, [])
        stepped = step(state, embed(tokens, settings), held.rows, settings)
        decision = held.fed(stepped[1])
        self._step = held.on_rows((state, tokens), stepped)
        if settings.parts.words:
            large = settings.hidden_dim * settings.vocab_size > _LARGE_MATRIX
            self._words = held.on_rows(decision, likely_words(decision, top, held.rows, settings), top, large=large)
        if settings.parts.spans:
            self._spans = held.on_rows(decision, point(decision.output, held.rows, settings))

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
        """For a training step: this worker's rows of the batch."""
        share = self._workers.share(len(batch.examples))
        # A worker without rows must still join the others' sums, so it runs one that is not counted.
        arrays = (array[share or [0]] for array in tf.nest.flatten(batch.arrays))
        return {**dict(zip(tf.nest.flatten(self._inputs), arrays)), self._counted: bool(share)}

    def run_train_step(self, batch: Batch) -> Dict[str, float]:
        """Updates the weights and returns the losses from before the update."""
        try:
            terms, _ = self.session.run([self._whole_terms, self.update.op], self.feed(batch))
        except tf.errors.InvalidArgumentError as error:
            if error.op is not None and error.op.type == "CheckNumerics":
                raise NotFinite from None
            raise
        return losses.Losses().add(terms).means()

    @contextmanager
    def run_encoder(self, batch: Batch, with_losses: bool = True) -> Iterator[Encoded]:
        """Encodes a batch once for all the calls below."""
        with self._encode[with_losses and batch.is_judged](batch.arrays) as (holding, fetched):
            yield Encoded(holding, *fetched)

    def inference_step(self, encoded: Encoded, rows: Rows, state: Any, tokens: Sequence[int]) -> Tuple[Any, Decision]:
        """Feeds one token to each row, and returns the next state with its decision."""
        return self._step(encoded.holding, rows, (state, np.asarray(tokens)))

    def run_word_head(self, encoded: Encoded, rows: Rows, decision: Decision, top: int) -> Sequence[Any]:
        """Each row's `likely_words`."""
        return self._words(encoded.holding, rows, decision, top)

    def run_span_head(self, encoded: Encoded, rows: Rows, decision: Decision) -> Sequence[np.ndarray]:
        """The distributions [R, T] of a span's start and end."""
        return self._spans(encoded.holding, rows, decision)


def _placeholders(widths: Optional[Read]) -> Sequence[Any]:
    """One for each of `Batch.arrays`."""

    def fed(rank: int, *width: int, kind: tf.DType = tf.float32) -> tf.Tensor:
        return tf.placeholder(kind, [*[None] * rank, *width])

    ids = partial(fed, kind=tf.int64)  # a GPU would leave int32 on the host
    texts = [Text(ids(2), fed(1, kind=tf.int32)) for _ in range(3)]
    labels = Labels(ids(2), fed(2), fed(2), fed(2), fed(1), fed(3), fed(1), fed(1), fed(2))
    if not widths:
        return (*texts, labels, ())
    return (*texts, labels, Read(fed(2, widths.words, kind=tf.float16), fed(1, widths.question), fed(2, widths.marks)))
