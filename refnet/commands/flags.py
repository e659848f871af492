"""The command line, by the table of settings: its flags, and the help page."""

import difflib
import os
import textwrap
from pathlib import Path
from typing import Any, Dict, List, Mapping, Sequence, Tuple

from refnet.backend import tf
from refnet.settings import COMMAND, MODEL_MODES, ROLES, TABLE, TRAINING, Flags, Setting, idle_at, with_role
from refnet.util import UserError, abridged, read_text

_MAX_FILE_BYTES = 1_000_000
_MODE_ALIASES = {"val": "eval", "test": "decode"}  # the published code's names
_MISTAKEN_FOR = {"background": "background_path", "reader": "pretrained_encoder", "data_path": "background_path"}


def _described(setting: Setting[Any]) -> str:
    text = setting.help + (f": {', '.join(setting.choices)}" if setting.choices else "")
    if setting.default not in (None, ""):
        beam = "" if setting.with_beam is None else f"; {setting.with_beam} with a beam"
        text += f" ({str(setting.default).lower()}{beam})"
    return text + (f" [{', '.join(setting.modes)}]" if setting.role == COMMAND else "")


def help_page(modes: Mapping[str, str]) -> str:
    """What `--help` prints."""
    lines = ["RefNet answers in a conversation by quoting a background document.", ""]
    lines += ["Usage: refnet --mode=MODE [flags]", "", "Modes:", *(f"  {mode:<11}{modes[mode]}" for mode in modes)]
    for role in ROLES:
        lines += ["", f"{role.capitalize()}:"]
        for name in with_role(role):
            flag = f"  --{'[no]' * (TABLE[name].kind is bool)}{name}"
            lines += textwrap.wrap(
                _described(TABLE[name]), 100, initial_indent=f"{flag:<29}", subsequent_indent=" " * 29
            )
    return "\n".join([*lines, "", "--flagfile=FILE reads more flags from a file, one a line."])


def _shared_flags(path: str, seen: Sequence[Path] = ()) -> List[str]:
    """A flag file's flags, with those of the files that it names."""
    file = Path(os.path.expanduser(path))
    if file.resolve() in seen:
        return []
    lines = [line.strip() for line in read_text(file, _MAX_FILE_BYTES).splitlines()]
    return _expanded([line for line in lines if line and not line.startswith(("#", "//"))], [*seen, file.resolve()])[0]


def _expanded(arguments: Sequence[str], seen: Sequence[Path] = ()) -> Tuple[List[str], List[str]]:
    """The arguments with each `--flagfile` replaced by its flags, and with it left out."""
    everything, typed, remaining = [], [], iter(arguments)
    for argument in remaining:
        name, _, value = argument.partition("=")
        if name in ("--flagfile", "-flagfile"):
            everything += _shared_flags(value or next(remaining, ""), seen)
        else:
            everything.append(argument)
            typed.append(argument)
    return everything, typed


def _read(arguments: List[str]) -> Dict[str, Any]:
    flags = tf.app.flags
    values = flags.FlagValues()
    definers = {int: flags.DEFINE_integer, float: flags.DEFINE_float, bool: flags.DEFINE_bool}
    for name, setting in TABLE.items():
        definers.get(setting.kind, flags.DEFINE_string)(name, None, setting.help, flag_values=values)
    flags.DEFINE_string("mode", None, "what to do", flag_values=values)
    flags.DEFINE_alias("appoint_test", "checkpoint", flag_values=values)
    try:
        stray = values(["refnet", *arguments])[1:]
    except flags.UnrecognizedFlagError as error:
        close = difflib.get_close_matches(error.flagname, list(values), 1)
        advice = f"Did you mean --{close[0]}?" if close else "--help lists them."
        raise UserError(f"there is no flag --{error.flagname}. {advice}") from None
    except flags.Error as error:
        raise UserError(str(error).replace("ERROR:: ", "")) from None
    if stray:
        raise UserError(
            f"unexpected arguments: {abridged(stray, 3)}. Put quotes around a glob or a path with spaces, "
            "and write a true or false flag as --flag=false"
        )
    return {name: values[name].value for name in ("mode", *TABLE) if values[name].value is not None}


def _takes(mode: str, name: str) -> bool:
    """Besides what it uses, a mode takes an experiment's name, and how a model was trained, which it checks."""
    setting, loads_a_model = TABLE[name], mode in MODEL_MODES
    return mode in setting.modes or name in ("log_root", "exp_name") or (setting.role == TRAINING and loads_a_model)


def parse(argv: List[str], modes: Sequence[str]) -> Flags:
    """The flags that were given. One that would do nothing is refused, unless a flag file has it for another mode."""
    if len(argv) > 1 and argv[1] in modes:
        raise UserError(f"write the mode as a flag: --mode={argv[1]}")
    given, typed = map(_read, _expanded(argv[1:]))
    mode = given.pop("mode", None)
    mode = _MODE_ALIASES.get(mode, mode)
    if mode not in modes:
        raise UserError(f"--mode must be one of {', '.join(modes)}; --help says more")
    used = {}
    for name, value in given.items():
        setting = TABLE[name]
        if value == "":
            raise UserError(f"--{name} is empty")
        if name in typed and not _takes(mode, name):
            meant = _MISTAKEN_FOR.get(name)
            advice = f". Did you mean --{meant}?" if meant and mode in TABLE[meant].modes else ""
            raise UserError(f"--mode={mode} does not use --{name}, which is for {', '.join(setting.modes)}{advice}")
        idle = mode not in setting.modes or (
            mode not in ("train", "eval") and name in idle_at(given.get("beam_size", 1))
        )
        if name in typed or not idle:
            used[name] = Path(os.path.expanduser(value)) if setting.kind is Path else value
    return Flags(mode, **used)
