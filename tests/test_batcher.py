import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refnet import batcher
from refnet.batcher import Batch, Batcher
from refnet.corpus.examples import convert
from refnet.corpus.turns import Turn
from refnet.corpus.vocabulary import START, STOP, UNK, Vocab
from refnet.data import Dataset, Example, write_examples
from refnet.settings import Settings
from refnet.util import UserError

VOCAB = Vocab(["a", "b"])


def dataset(folder, lengths):
    write_examples(folder / "x.bin", (Example(str(i), ["a"] * n, [], ["b"] * (i % 3)) for i, n in enumerate(lengths)))
    return Dataset([folder / "x.bin"])


def ids(batches):
    return [[int(example.example_id) for example in batch.examples] for batch in batches]


@settings(max_examples=40)
@given(st.lists(st.integers(1, 30), max_size=40), st.integers(1, 5), st.integers(0, 9), st.integers(0, 12))
def test_an_epoch_is_every_example_once_and_can_be_resumed(tmp_path, monkeypatch, lengths, size, seed, skip):
    monkeypatch.setattr(batcher, "POOL_BATCHES", 3)
    arguments = (dataset(tmp_path, lengths), VOCAB, Settings(batch_size=size, seed=seed))
    batches = list(Batcher(*arguments, epoch=1))
    assert sorted(sum(ids(batches), [])) == list(range(len(lengths)))
    assert len(batches) == -(-len(lengths) // size)
    assert ids(batches) == [batch.positions for batch in batches]
    assert ids(Batcher(*arguments, epoch=1, skip=skip)) == ids(batches)[skip:]


def test_order_follows_seed_and_epoch_and_batches_are_bucketed(tmp_path):
    data = dataset(tmp_path, range(1, 41))
    orders = [ids(Batcher(data, VOCAB, Settings(batch_size=4, seed=s), e)) for s, e in ((1, 0), (2, 0), (1, 1))]
    assert orders[0] != orders[1] and orders[0] != orders[2]
    assert all(max(batch) - min(batch) == 3 for batch in orders[0])


def test_a_readers_error_reaches_the_caller(tmp_path):
    data = dataset(tmp_path, [3] * 5)
    (tmp_path / "x.bin").write_bytes(b"")
    with pytest.raises(UserError, match="record 1"):
        list(Batcher(data, VOCAB, Settings()))


def test_an_abandoned_pass_ends_its_thread(tmp_path):
    batches = iter(Batcher(dataset(tmp_path, [3] * 50), VOCAB, Settings(batch_size=1)))
    next(batches)
    readers = [thread for thread in threading.enumerate() if thread.name == "batcher"]
    batches.close()
    for reader in readers:
        reader.join(60)
    assert readers and not any(reader.is_alive() for reader in readers)


def test_cutting_and_extended_ids():
    example = Example(
        "x", "a p q p r".split(), "b a q".split(), "q r b".split(), b_start=2, b_end=4, r_start=0, r_end=1
    )
    batch = Batch([example], VOCAB, Settings(max_bac_enc_steps=4, max_con_enc_steps=2))
    background, context, inputs, labels, _ = batch.arrays
    assert background.ids.tolist() == [[4, 6, 7, 6]]
    assert context.ids.tolist() == [[4, 7]]
    assert (inputs.ids.tolist(), labels.targets.tolist()) == ([[START, 7, UNK, 5]], [[7, UNK, 5, STOP]])
    assert labels.span_ends.argmax(2).tolist() == [[2, 3]] and labels.span_ends.max(2).tolist() == [[1, 1]]
    assert [each.sum() for each in (labels.real_steps, labels.word_steps, labels.span_steps)] == [4, 2, 1]


def test_the_pointers_learn_every_reference_only_with_widened_spans():
    turn = Turn("", "b c d e a b c d e", ["?"], "d e a", references=["d e a", "a b c d", "x y z", "b c d e"])
    example = convert(turn._replace(span="d e a"), 300, training=True).example
    assert example.other_spans == [(4, 7), (0, 3)] and not convert(turn, 300).example.other_spans

    def starts(**settings):
        return Batch([example], VOCAB, Settings(**settings)).arrays[3].span_ends[0, 0, :5].tolist()

    assert starts() == [0, 0, 1, 0, 0] and starts(widen_spans=True) == [0.25, 0, 0.5, 0, 0.25]
    assert starts(widen_spans=True, max_bac_enc_steps=4) == pytest.approx([1 / 3, 0, 2 / 3, 0])
