"""Our flags: their definitions, the help page, and which of them a command line gave."""

import difflib
import textwrap
from typing import Any, Dict, List, Mapping

from refnet.backend import tf
from refnet.corpus.conversations import HOLL_E_KEYS
from refnet.settings import OPTIONS, Option, Search, Settings, check
from refnet.util import UserError, abridged

MODES = {
    "prepare": "raw conversations to a vocabulary and .bin files",
    "train": "train or resume, validating after each epoch",
    "eval": "score the end-of-epoch checkpoints not yet scored, and mark the best",
    "decode": "write responses, their scores and a report",
    "score": "score any system's output.jsonl by the paper's protocol",
    "chat": "talk about a text file",
    "demo": "run it all on a small generated corpus",
}
_MODE_ALIASES = {"val": "eval", "test": "decode"}  # the published code's names

_GENERAL = {
    "mode": Option("what to do; see above", str),
    "log_root": Option("the folder of experiments (log)", str),
    "exp_name": Option("the experiment's name (refnet)", str),
    "data_path": Option("a prepared folder, a .bin file or quoted glob, or raw text: a folder or one file", str),
    "vocab_path": Option("the vocabulary of a .bin file, or of a checkpoint outside any experiment", str),
    "output_dir": Option("where prepare, decode or score writes", str),
    "background": Option("Holl-E's background setting (mixed-short)", str, choices=tuple(HOLL_E_KEYS)),
    "checkpoint": Option("decode with this .../model.ckpt-STEP, not the best; also --appoint_test", str),
    "init_from": Option("fine-tune this experiment folder or checkpoint", str),
    "multi_ref_path": Option("Holl-E's multi_reference_test.json", str),
    "background_path": Option("the text file to chat about", str),
    "checkpoint_secs": Option("seconds between checkpoints within an epoch (300)", float, least=0),
    "validate": Option("train: validate after each epoch, rather than leave it to eval (true)", bool),
    "single_pass": Option("eval: score what is there and end, rather than keep up with a trainer (true)", bool),
    "tokenize": Option("score: the fields are raw text, not tokens (false)", bool),
}
_SECTIONS = {
    "Flags": _GENERAL,
    "Model and training, which an experiment remembers": {name: OPTIONS[name] for name in Settings._fields},
    "Search, for decode and chat": {name: OPTIONS[name] for name in Search._fields},
}

# Beside these, every mode accepts the experiment's name and all settings, so one flag file can serve a whole run.
_TAKES = {
    "prepare": ("data_path", "output_dir", "background"),
    "train": ("data_path", "vocab_path", "background", "init_from", "checkpoint_secs", "validate"),
    "eval": ("data_path", "vocab_path", "single_pass"),
    "decode": ("data_path", "vocab_path", "background", "checkpoint", "output_dir", "multi_ref_path", "single_pass"),
    "score": ("data_path", "output_dir", "multi_ref_path", "tokenize"),
    "chat": ("vocab_path", "checkpoint", "background_path"),
    "demo": (),
}


def help_page() -> str:
    """What `--help` prints."""
    lines = [
        "RefNet answers in a conversation by quoting a background document.",
        "",
        "Usage: refnet --mode=MODE [flags]",
    ]
    lines += ["", "Modes:", *(f"  {mode:<9}{text}" for mode, text in MODES.items())]
    defaults = {**Settings()._asdict(), **Search()._asdict()}
    greedy, wide = Search().resolved()._asdict(), Search(beam_size=2).resolved()._asdict()
    for title, options in _SECTIONS.items():
        lines += ["", f"{title}:"]
        for name, option in options.items():
            text = option.help + (f": {', '.join(option.choices)}" if option.choices else "")
            if name in defaults:
                tuned = defaults[name] is None
                text += f" ({greedy[name]}; {wide[name]} with a beam)" if tuned else f" ({str(defaults[name]).lower()})"
            flag = f"  --{'[no]' * (option.type is bool)}{name}"
            lines += textwrap.wrap(text, 100, initial_indent=f"{flag:<29}", subsequent_indent=" " * 29)
    return "\n".join([*lines, "", "--flagfile=FILE reads more flags from a file, one a line."])


def _define() -> Any:
    flags = tf.app.flags
    values = flags.FlagValues()
    definers = {int: flags.DEFINE_integer, float: flags.DEFINE_float, bool: flags.DEFINE_bool, str: flags.DEFINE_string}
    for options in _SECTIONS.values():
        for name, option in options.items():
            definers[option.type](name, None, option.help, flag_values=values)
    flags.DEFINE_alias("appoint_test", "checkpoint", flag_values=values)
    return values


def parse(argv: List[str]) -> Mapping[str, Any]:
    """The flags that were given, with their values."""
    values = _define()
    try:
        stray = values(argv)[1:]
    except tf.app.flags.UnrecognizedFlagError as error:
        close = difflib.get_close_matches(error.flagname, list(values), 1)
        advice = f"Did you mean --{close[0]}?" if close else "--help lists them."
        raise UserError(f"there is no flag --{error.flagname}. {advice}") from None
    except (tf.app.flags.Error, UnicodeDecodeError) as error:
        raise UserError(str(error).replace("ERROR:: ", "")) from None
    if stray:
        raise UserError(
            f"unexpected arguments: {abridged(stray, 3)}. Put quotes around a glob or a path with spaces, "
            "and write a true or false flag as --flag=false"
        )
    given: Dict[str, Any] = {
        name: values[name].value for name in [*_GENERAL, *OPTIONS] if values[name].value is not None
    }
    mode = given.pop("mode", None)
    mode = _MODE_ALIASES.get(mode, mode)
    if mode not in MODES:
        raise UserError(f"--mode must be one of {', '.join(MODES)}; --help says more")
    for name, value in given.items():
        if name not in ("log_root", "exp_name", *OPTIONS, *_TAKES[mode]):
            raise UserError(f"--mode={mode} does not use --{name}")
        if value == "":
            raise UserError(f"--{name} is empty")
    check(given, {**_GENERAL, **OPTIONS})
    return {"mode": mode, **given}
