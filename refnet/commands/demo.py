"""Run it all on a small generated corpus."""

import os
import shlex
import sys
from pathlib import Path
from typing import Any, Mapping

from refnet.api import named_by
from refnet.commands import train
from refnet.commands.chat import highlighted
from refnet.commands.decode import Decoding
from refnet.commands.prepare import prepare_into
from refnet.corpus.invented import as_lines, corpus
from refnet.scoring.scorer import table
from refnet.settings import Flags
from refnet.storage.data_files import VOCAB, locate
from refnet.storage.experiment import Experiment
from refnet.storage.ownership import refuse_unless_free
from refnet.storage.results import REPORT
from refnet.util import UserError, log, publishing

TOWNS = {"train": 600, "val": 30, "test": 50}
SETTINGS = {
    "hidden_dim": 32,
    "emb_dim": 32,
    "vocab_size": 260,
    "max_con_enc_steps": 20,
    "max_dec_steps": 20,
    "lr": 0.005,
    "rand_unif_init_mag": 0.2,
    "trunc_norm_init_std": 0.2,
    "epoch_num": 4,
}
_TURNS_SHOWN = 3


def _command(mode: str, **flags: Any) -> str:
    """A command line for this program, started as it was this time."""
    python = os.path.relpath(sys.executable) if sys.executable.startswith(os.getcwd()) else sys.executable
    program = [python, sys.argv[0]] if sys.argv[0].endswith(".py") else [sys.argv[0]]
    return " ".join(map(shlex.quote, [*program, f"--mode={mode}", *(f"--{name}={flags[name]}" for name in flags)]))


def _write_inputs(root: Path, texts: Mapping[str, str]) -> None:
    """The demo's own folder is known by having these texts."""
    present = [name for name in texts if (root / name).is_file()]
    changed = [name for name in present if (root / name).read_bytes() != texts[name].encode()]
    advice = "choose another --exp_name"
    if Experiment.exists(root) and not (present and (root / "prepared" / VOCAB).exists()):
        raise UserError(f"{root} is an experiment, and not the demo's: {advice}")
    refuse_unless_free(root, changed if present else ["generated", "prepared", "data", "train"], advice)
    for path in (root / name for name in texts if name not in present):
        with publishing(path.parent, [path.name]) as staging:
            (staging / path.name).write_bytes(texts[str(path.relative_to(root))].encode())


def run(flags: Flags) -> None:
    named = {"log_root": flags.log_root, "exp_name": flags.given.get("exp_name", "demo")}
    root, turns = named["log_root"] / named["exp_name"], corpus(TOWNS)
    test = turns["test"]
    texts = {f"generated/{split}.jsonl": as_lines(turns[split]) for split in turns}
    _write_inputs(root, {**texts, "town.txt": test[0]["background"] + "\n"})
    log.info("The demo's towns and conversations are generated. None of them is real.")
    if not (root / "prepared" / VOCAB).exists():
        prepare_into(root / "prepared", locate(root / "generated"))
    train.run(Flags("train", data_path=root / "prepared", **named, **{**SETTINGS, **flags.settings_for("train")}))

    to_decode = Flags("decode", **named, **flags.settings_for("decode"))
    decoding = Decoding.of(to_decode)
    print(f"\nScores on {TOWNS['test']} towns that the model has not seen:\n{table(decoding.write(None))}")
    print(f"\nOne of them, with the quotes marked:\n{test[0]['background']}\n")
    for turn, response in zip(test, named_by(to_decode).respond_all(test[:_TURNS_SHOWN])):
        print(f"  you>    {turn['context'][-1]}\n  refnet> {highlighted(response)}")
    print(
        f"\nEvery response, and why: {decoding.folder / REPORT}\nTalk about this town yourself, here or in a browser:"
    )
    print(f"  {_command('chat', **named, background_path=root / 'town.txt')}\n  {_command('serve', **named)}")
