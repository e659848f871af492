"""An encoder's own tokeniser, from any of its three forms of file, in tokenizers 0.12 to 1."""

from json import dumps
from pathlib import Path
from typing import Any, Dict, List, Mapping

from refnet.pretrained.files import BYTE_PIECES, MERGES, PIECES, TOKENIZER, TOKENIZER_CONFIG
from refnet.util import UserError, decoded, needing_extra, read_json

Spec = Dict[str, Any]  # the content of a tokenizer.json


def _lines(path: Path) -> List[str]:
    return decoded(path.read_bytes(), str(path)).replace("\r\n", "\n").rstrip("\n").split("\n")


def _word_pieces(files: Mapping[str, Path], options: Mapping[str, Any]) -> Spec:
    vocab = {piece: number for number, piece in enumerate(_lines(files[PIECES]))}
    return {
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": options.get("tokenize_chinese_chars", True),
            "strip_accents": options.get("strip_accents"),
            "lowercase": options.get("do_lower_case", "A" not in vocab),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "cls": ["[CLS]", vocab["[CLS]"]],
            "sep": ["[SEP]", vocab["[SEP]"]],
        },
        "model": {
            "type": "WordPiece",
            "vocab": vocab,
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def _byte_pieces(files: Mapping[str, Path], options: Mapping[str, Any]) -> Spec:
    vocab = read_json(files[BYTE_PIECES], dict)
    spaces = {"add_prefix_space": options.get("add_prefix_space", False), "trim_offsets": True}
    ends = {"cls": ["<s>", vocab["<s>"]], "sep": ["</s>", vocab["</s>"]]}
    merges = [line for line in _lines(files[MERGES]) if not line.startswith("#version")]
    return {
        "pre_tokenizer": {"type": "ByteLevel", "use_regex": True, **spaces},
        "post_processor": {"type": "RobertaProcessing", **ends, **spaces},
        "decoder": {"type": "ByteLevel", "use_regex": True, **spaces},
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    }


class Tokeniser:
    """It neither pads nor cuts, and takes a `[SEP]` or `</s>` in a user's text for plain characters."""

    def __init__(self, files: Mapping[str, Path], vocab_size: int) -> None:
        with needing_extra("pretrained", "a pretrained encoder"):
            from tokenizers import Tokenizer
        options = read_json(files[TOKENIZER_CONFIG], dict) if TOKENIZER_CONFIG in files else {}
        path = files.get(TOKENIZER) or files.get(PIECES) or files[BYTE_PIECES]
        try:
            from_parts = _word_pieces if PIECES in files else _byte_pieces
            spec = read_json(path, dict) if TOKENIZER in files else {"version": "1.0", **from_parts(files, options)}
            added = [token for token in spec.get("added_tokens", []) if not token["special"]]
            whole = dumps({**spec, "added_tokens": added, "padding": None, "truncation": None})
            library: Any = Tokenizer.from_str(whole)
            compiles = hasattr(library, "compile")  # from release 1
            self.library = library.compile() if compiles else library
            # Not as a batch, which would start threads and have each later fork of the process print a warning.
            pair = self.library.encode(("", "")) if compiles else library.encode("", "")
        except UserError:
            raise
        except Exception as error:  # the library raises no narrower type
            raise UserError(f"{path} is damaged, or too new for the installed tokenizers: {error}") from None
        if len(pair.ids) < 3 or self.library.get_vocab_size() > vocab_size:
            raise UserError(f"{path} is not the tokeniser of this encoder")
        # Two texts are joined as: start, the first, middle, the second, end.
        self.start, *self.middle, self.end = pair.ids
        self.second_type: int = pair.type_ids[-1]
        model = spec["model"]
        self.unknown = self.library.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        self.continuation: str = model.get("continuing_subword_prefix") or ""
