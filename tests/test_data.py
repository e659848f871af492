import pytest
from hypothesis import given
from hypothesis import strategies as st

from golden_tiny import EXAMPLES, TINY
from helpers import read_lines
from refnet.backend import tf
from refnet.data import Dataset, Example, Passage, parse, serialize, write_examples
from refnet.util import UserError

BYTES = (TINY / "examples.bin").read_bytes()
tokens = st.text().map(str.split)


def test_reads_the_published_format():
    for example, line in zip(EXAMPLES, read_lines(TINY / "examples.jsonl")):
        fields = {name: getattr(example, name) for name in line}
        assert line == {name: " ".join(v) if isinstance(v, list) else str(v) for name, v in fields.items()}


def test_a_turn_without_an_answer_has_every_feature_that_the_published_code_reads():
    features = tf.train.Example.FromString(serialize(Example("", ["a"], [], answerable=False))).features.feature
    assert all(features[name].bytes_list.value for name in read_lines(TINY / "examples.jsonl")[0])


def test_records_have_the_same_bytes_on_both_platforms():
    stored = TINY.with_name("format_2") / "prepared" / "val.bin"  # written with TensorFlow 1.15
    records = [serialize(example) for example in Dataset([stored]) if example.response]
    assert records and all(record in stored.read_bytes() for record in records)


@given(st.text(), tokens, tokens, st.none() | st.booleans(), st.text(), st.lists(st.text(), min_size=1))
def test_records_round_trip(name, words, response, answerable, source, texts):
    example = Example(
        name,
        words,
        words[::-1],
        response or None,
        words[:2],
        span_found=bool(answerable),
        source=source,
        source_start=len(source),
        shortened=bool(source),
        turns=texts,
        response_text=name,
        references=texts[::-1],
        reference_spans=texts,
        answerable=answerable,
        squad=bool(words),
        passage_score=len(name) / 7,
        other_passages=[Passage(text, len(text), 1 / 3, 0, 2) for text in texts],
        other_spans=[(0, len(text)) for text in texts],
    )
    assert parse(serialize(example)) == example


def test_reads_across_files_in_any_order(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for path, part in zip(paths, (EXAMPLES[:3], [], EXAMPLES[3:])):
        write_examples(path, part)
    assert list(Dataset(paths).read([6, 0, 3, 2])) == [EXAMPLES[index] for index in (6, 0, 3, 2)]


@pytest.mark.parametrize(
    "content, message",
    [
        (BYTES[:-5], "record 7: the file is cut off"),
        (BYTES + b"\1", "record 8: the file is cut off"),
        (b"<!DOCTYPE html><html>", "record 1: it starts with b'<!DOCTYP'"),
        ((2**40).to_bytes(8, "little"), "no length from 1 to 100,000,000"),
        (BYTES.replace(b"context", b"article"), "record 1: it has no `context`"),
        (BYTES.replace(b"quillon", b"quill\xff\xff"), "record 2: .*utf-8"),
    ],
    ids=range(6),
)
def test_bad_files_name_the_record(tmp_path, content, message):
    (tmp_path / "x.bin").write_bytes(content)
    with pytest.raises(UserError, match=message):
        list(Dataset([tmp_path / "x.bin"]))


def test_a_span_must_lie_in_its_text():
    with pytest.raises(ValueError, match="no span of its background"):
        parse(serialize(EXAMPLES[0]._replace(b_end=99)))


@given(st.integers(0, len(BYTES)), st.binary(max_size=4), st.integers(0, 4))
def test_damage_gives_all_examples_or_a_message(tmp_path, place, inserted, removed):
    (tmp_path / "x.bin").write_bytes(BYTES[:place] + inserted + BYTES[place + removed :])
    try:
        assert len(list(Dataset([tmp_path / "x.bin"]))) == len(EXAMPLES)
    except UserError as error:
        assert "x.bin, record" in str(error)
