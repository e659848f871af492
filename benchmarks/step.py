"""One training step at the paper's sizes, on this machine's device: `python -m benchmarks.step`. Also counts ops."""

import logging
import time
from typing import Any, Dict, Iterator, Tuple
from unittest import mock

from benchmarks import generated
from refnet.backend import tf
from refnet.batcher import Batch
from refnet.beam_search import beam_search
from refnet.corpus.examples import convert
from refnet.corpus.layouts import questions
from refnet.corpus.records import Record
from refnet.corpus.turns import Reading
from refnet.corpus.vocabulary import SPECIALS, Vocab
from refnet.model import Model
from refnet.runtime.allocator import keep_freed_memory
from refnet.runtime.sessions import Call
from refnet.settings import Settings

_TIMED_STEPS = 10


def _batch(settings: Settings) -> Batch:
    turns = (questions(Record(record, ""), Reading())[0] for record in generated.records(settings.batch_size, 256))
    vocab = Vocab([f"w{rank}" for rank in range(settings.vocab_size - len(SPECIALS))])
    return Batch([convert(turn, settings.max_bac_enc_steps).example for turn in turns], vocab, settings)


def _ops_run(session: tf.Session, fetches: Any, feed: Dict[tf.Tensor, Any]) -> int:
    trace = tf.RunMetadata()
    session.run(fetches, feed, tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE), trace)
    return sum(len(device.node_stats) for device in trace.step_stats.dev_stats)


def _ops_in_training(settings: Settings) -> int:
    model = Model(settings, training=True)
    model.set_weights({})
    return _ops_run(model.session, model.update.op, model.feed(_batch(settings)))


def _ops_in_decoding(settings: Settings) -> int:
    """The encoder with the losses, and each call of the search."""
    model, batch, real_call = Model(settings), _batch(settings), Call.__call__
    model.set_weights({})
    counts = []

    def counted(call: Call, *values: Any, **_: Any) -> Any:
        counts.append(_ops_run(model.session, call.fetches, dict(zip(call.feeds, values))) if call.fetches else 0)
        return real_call(call, *values)

    with mock.patch.object(Call, "__call__", counted), model.run_encoder(batch) as encoded:
        beam_search(model, batch, encoded, settings)
    return sum(counts)


def op_counts() -> Iterator[Tuple[str, int]]:
    """They do not depend on the sizes, so these are small. The form for a GPU runs on any device."""
    length = generated.RESPONSE_TOKENS + 1
    settings = Settings(hidden_dim=16, emb_dim=16, vocab_size=100)
    for device in ("CPU", "GPU"):
        with mock.patch("refnet.model.on_gpu", return_value=device == "GPU"):
            yield f"a training step, as built for a {device}", _ops_in_training(settings)
            decoding = settings.replace(min_dec_steps=length, max_dec_steps=length)
            yield f"decoding a batch, as built for a {device}", _ops_in_decoding(decoding)


def main() -> None:
    keep_freed_memory()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    model = Model(Settings(), training=True)
    model.set_weights({})
    batch = _batch(model.settings)
    model.run_train_step(batch)
    started = time.perf_counter()
    for _ in range(_TIMED_STEPS):
        model.run_train_step(batch)
    print(f"A training step at the paper's sizes takes {(time.perf_counter() - started) / _TIMED_STEPS:.3f} s")


if __name__ == "__main__":
    main()
