import pytest

from refnet.corpus.vocabulary import UNK, Vocab
from refnet.util import UserError


def read(tmp_path, content, size=0):
    (tmp_path / "vocab").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Vocab.read(tmp_path / "vocab", size)


@pytest.mark.parametrize("text", ["the 9\ncafé 2", "\ufeffthe\t9\r\ncafé\t2\r\n\r\n", "the  9 \r\rcafé 2\r"])
def test_saved_forms_give_the_same_ids(tmp_path, text):
    assert read(tmp_path, text).ids(["the", "café", "tea"]) == [4, 5, UNK]


def test_a_word_with_a_space_gets_no_id(tmp_path, caplog):
    assert read(tmp_path, "the 99\n3 1/4 87\nof 5\nto 4\n", size=6).words[4:] == ["the", "of"]
    assert "line 2" in caplog.text


def test_special_tokens_in_text_are_unknown_words(tmp_path):
    assert read(tmp_path, "the 1").ids(["[STOP]", "[PAD]"]) == [UNK, UNK]


@pytest.mark.parametrize(
    "content, message",
    [
        ("a 2\na 1", "line 2.*already on line 1"),
        ("[UNK] 2", "line 1.*built in"),
        ("<!DOCTYPE html>", "line 1.*no count"),
        ("just\nwords", "not a vocabulary"),
        ("a 2\ncafé 1\n".encode("latin-1"), "line 2.*not UTF-8"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)
