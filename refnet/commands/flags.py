"""The command line, by the table of settings: its flags, and the help page."""

import difflib
import textwrap
from pathlib import Path
from typing import Any, List, Mapping

from refnet.backend import tf
from refnet.settings import COMMAND, ROLES, TABLE, Flags, Setting, with_role
from refnet.util import UserError, abridged

_MODE_ALIASES = {"val": "eval", "test": "decode"}  # the published code's names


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


def _read(argv: List[str]) -> Mapping[str, Any]:
    flags = tf.app.flags
    values = flags.FlagValues()
    definers = {int: flags.DEFINE_integer, float: flags.DEFINE_float, bool: flags.DEFINE_bool}
    for name, setting in TABLE.items():
        definers.get(setting.kind, flags.DEFINE_string)(name, None, setting.help, flag_values=values)
    flags.DEFINE_string("mode", None, "what to do", flag_values=values)
    flags.DEFINE_alias("appoint_test", "checkpoint", flag_values=values)
    try:
        stray = values(argv)[1:]
    except flags.UnrecognizedFlagError as error:
        close = difflib.get_close_matches(error.flagname, list(values), 1)
        advice = f"Did you mean --{close[0]}?" if close else "--help lists them."
        raise UserError(f"there is no flag --{error.flagname}. {advice}") from None
    except (flags.Error, UnicodeDecodeError) as error:
        raise UserError(str(error).replace("ERROR:: ", "")) from None
    if stray:
        raise UserError(
            f"unexpected arguments: {abridged(stray, 3)}. Put quotes around a glob or a path with spaces, "
            "and write a true or false flag as --flag=false"
        )
    return {name: values[name].value for name in ("mode", *TABLE) if values[name].value is not None}


def parse(argv: List[str], modes: Mapping[str, str]) -> Flags:
    """The flags that were given. Every mode accepts all settings, so one flag file can serve a whole run."""
    given = dict(_read(argv))
    mode = given.pop("mode", None)
    mode = _MODE_ALIASES.get(mode, mode)
    if mode not in modes:
        raise UserError(f"--mode must be one of {', '.join(modes)}; --help says more")
    used = {}
    for name, value in given.items():
        if value == "":
            raise UserError(f"--{name} is empty")
        if mode in TABLE[name].modes:
            used[name] = Path(value) if TABLE[name].kind is Path else value
        elif TABLE[name].role == COMMAND and name not in ("log_root", "exp_name"):
            raise UserError(f"--mode={mode} does not use --{name}")
    return Flags(mode, **used)
