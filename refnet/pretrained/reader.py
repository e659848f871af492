"""What the pretrained encoder makes of an example. It is not trained, so it has a graph of its own, and runs once.

It reads `[CLS] question [SEP] background [SEP]`, so that each word's vector has seen the question. A word's vector is
its first piece's, from the last layer but one: the last has been fitted to the encoder's own task.
"""

import hashlib
from pathlib import Path
from typing import Dict, List, Mapping, Optional, Sequence

import numpy as np

from refnet.backend import tf
from refnet.batcher import Read
from refnet.corpus.examples import last_turn
from refnet.corpus.marks import MARKS, marks
from refnet.data import Example
from refnet.pretrained.bert import hidden_states
from refnet.pretrained.files import CONFIG, WEIGHTS, read_config, read_weights
from refnet.pretrained.pieces import Pieces, windows
from refnet.runtime.sessions import Call, new_session
from refnet.settings import Settings

REMEMBERED_BYTES = 1_500_000_000


class Bert:
    """The encoder in a session of its own, up to a layer."""

    def __init__(self, files: Mapping[str, Path], top_layers_left_out: int = 0, gpu: Optional[int] = None) -> None:
        self.config = config = read_config(files[CONFIG], str(files[CONFIG]))
        self._weights = weights = read_weights(files[WEIGHTS], config)
        self.session = new_session(gpu, whole_ops=False)
        values: Dict[tf.Variable, np.ndarray] = {}

        def weight(name: str) -> tf.Variable:
            variable = tf.Variable(tf.placeholder(tf.float32, weights[name].T.shape), use_resource=False)
            values[variable] = weights[name].T
            return variable

        with self.session.graph.as_default():
            embedded = tf.placeholder(tf.float32, [None, config.hidden_size])
            states = hidden_states(embedded, weight, config, max(config.num_hidden_layers - top_layers_left_out, 1))
            self._run = Call(self.session, embedded, states[-1])
        self.session.run([v.initializer for v in values], {v.initializer.inputs[1]: values[v] for v in values})

    def __call__(self, first: Sequence[int], second: Sequence[int]) -> np.ndarray:
        """The states [N, D] of two segments' pieces."""
        word, position, kind = (
            self._weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type")
        )
        embedded = word[[*first, *second]] + position[: len(first) + len(second)]
        embedded[: len(first)] += kind[0]
        embedded[len(first) :] += kind[min(1, len(kind) - 1)]
        return self._run(embedded)[0]


class Reader:
    """With `remember`, it keeps what it has read for the next epoch, as far as REMEMBERED_BYTES allow.

    Examples are read one at a time and rounded to float16, so a result never depends on its batch or on that store.
    """

    def __init__(
        self, files: Mapping[str, Path], settings: Settings, remember: bool = False, gpu: Optional[int] = None
    ) -> None:
        self._settings, self._bert = settings, Bert(files, top_layers_left_out=1, gpu=gpu)
        self._pieces, width = Pieces(files, self._bert.config.vocab_size), self._bert.config.hidden_size
        self.widths = Read(width, width, MARKS)
        self._remembered: Dict[bytes, Read] = {}
        self._room = REMEMBERED_BYTES if remember else 0

    def __call__(self, example: Example) -> Read:
        settings = self._settings
        background = example.background[: settings.max_bac_enc_steps] or [""]
        asked = last_turn(example) if settings.last_turn_alone else example.context
        earlier = example.context[: len(example.context) - len(asked)] if settings.last_turn_alone else example.context
        asked = asked[-settings.max_con_enc_steps :]
        key = hashlib.sha256(repr((background, asked, earlier, example.source)).encode()).digest()
        read = self._remembered.get(key)
        if read is None:
            vectors, question = self._read(background, asked)
            read = Read(vectors.astype(np.float16), question, marks(background, asked, earlier, example.source))
            if self._room > 0:
                self._remembered[key], self._room = read, self._room - sum(part.nbytes for part in read)
        return read

    def _read(self, background: Sequence[str], asked: Sequence[str]) -> List[np.ndarray]:
        """Each background word's vector, and the mean of the question's. A long background is read in windows."""
        pieces, positions = self._pieces, self._bert.config.max_position_embeddings
        first = [pieces.start, *pieces.of(asked)[0][-(positions // 2) :], pieces.separator]
        ids, word_starts = pieces.of(background)
        vectors, questions = [], []
        for read, kept in windows(len(ids), positions - len(first) - 1):
            states = self._bert(first, [*ids[read], pieces.separator])
            vectors.append(states[len(first) :][kept.start - read.start : kept.stop - read.start])
            questions.append(states[: len(first)].mean(0))
        return [np.concatenate(vectors)[word_starts], np.mean(questions, 0)]

    def close(self) -> None:
        self._bert.session.close()
        self._remembered.clear()
