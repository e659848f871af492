import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refnet.corpus.records import MAX_LIST_BYTES, MAX_RECORD_CHARACTERS, Record, read_records
from refnet.util import UserError

values = st.recursive(st.text() | st.none() | st.booleans(), lambda inner: st.lists(inner, max_size=3), max_leaves=4)


def read(tmp_path, content):
    (tmp_path / "x.json").write_bytes(content if isinstance(content, bytes) else content.encode())
    records = list(read_records(tmp_path / "x.json"))
    for record in records:
        record.check_size()
    return records


@given(
    st.lists(st.dictionaries(st.text(max_size=4), values, max_size=3), max_size=4),
    st.sampled_from(["\n", "\r\n", "\n\n \n", "list"]),
    st.booleans(),
)
def test_any_layout_gives_the_same_records(tmp_path, records, between, ascii_only):
    if between == "list":
        text = json.dumps(records, indent=1, ensure_ascii=ascii_only)
    else:
        text = between.join(json.dumps(record, ensure_ascii=ascii_only) for record in records)
    assert [record.value for record in read(tmp_path, "\ufeff" + text)] == records


def test_keys_in_any_case_and_numbers_as_written(tmp_path):
    (record,) = read(tmp_path, '{"Example_ID": 7, " SPAN": 1.50, "extra": {}}')
    assert (record.text("example_id"), record.text("span"), record.optional_text("response")) == ("7", "1.50", None)


@pytest.mark.parametrize(
    "content, message",
    [
        ('{"a": 1}\n\n{"a": "cut\n{"a": 2}', "line 3: the record is cut off"),
        ('{"a": 1}\n{"a": ', "line 2: the record is cut off"),
        ('[{"a": 1},\n{"a": 2}', "line 2: the record is cut off"),
        ('[{"a": 1},\n[]]', "record 2: expected an object"),
        ('{"a": 1}\n"text"', "line 2: expected an object"),
        ("<html>", "line 1: .*not JSON"),
        ('{"a": 1, "a": 2}', "'a' is given twice"),
        ('{}\n{"a": "café"}'.encode("cp1252"), "line 2: the text is not UTF-8"),
        ('{"a": 1}'.encode("utf-16"), "not UTF-8"),
        ('{"a": 1}'.encode("utf-16-le"), "not UTF-8"),
        ('{"a":' + "[" * 101 + "]" * 101 + "}", "deeper than the limit of 100"),
        ('{"a":' + "[" * 1_000_000, "deeper than the limit of 100"),
    ],
    ids=range(12),
)
def test_bad_files_name_line_and_cause(tmp_path, content, message):
    with pytest.raises(UserError, match="x.json, .*" + message):
        read(tmp_path, content)


def test_an_endless_record_is_refused_in_bounded_memory(tmp_path):
    (tmp_path / "x.json").write_bytes(b'{}\n{"a": "' + b"x" * (10 * MAX_RECORD_CHARACTERS))
    tracemalloc.start()
    with pytest.raises(UserError, match="longer than the limit"):
        list(read_records(tmp_path / "x.json"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9 * MAX_RECORD_CHARACTERS


@pytest.mark.parametrize(
    "value, message",
    [({}, "missing"), ({"a": [1]}, "must be text"), ({"a": "\ud83d"}, "half of a"), ({"a": 1, "A": 2}, "twice")],
)
def test_bad_fields(value, message):
    with pytest.raises(UserError, match=f"here: `a` .*{message}"):
        Record(value, "here").text("a")


def test_a_file_or_a_listed_record_past_its_limit_is_refused(tmp_path):
    with pytest.raises(UserError, match="record 2: the record is longer than the limit"):
        read(tmp_path, json.dumps([{}, {"a": "x" * (MAX_RECORD_CHARACTERS + 1)}]))
    with (tmp_path / "x.json").open("wb") as file:
        file.write(b"[\n")
        file.truncate(MAX_LIST_BYTES + 1)
    with pytest.raises(UserError, match="longer than the limit of 2,000,000,000 bytes"):
        list(read_records(tmp_path / "x.json"))
