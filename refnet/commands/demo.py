"""Run it all on a small generated corpus."""

import os
import shlex
import sys
from typing import Any

from refnet import api
from refnet.commands import train
from refnet.commands.chat import highlighted
from refnet.commands.decode import decode
from refnet.corpus.conversations import DEFAULT_BACKGROUND
from refnet.corpus.invented import write_corpus
from refnet.scoring.scorer import table
from refnet.settings import Flags
from refnet.storage.data_files import locate
from refnet.storage.experiment import Experiment
from refnet.storage.prepared import prepare
from refnet.storage.results import REPORT
from refnet.util import log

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


def run(flags: Flags) -> None:
    root = flags.log_root / flags.given.get("exp_name", "demo")
    log.info("The demo's towns and conversations are generated. None of them is real.")
    raw, prepared = root / "generated", root / "prepared"
    test = write_corpus(raw, TOWNS)["test"]
    prepare(locate(raw), prepared, DEFAULT_BACKGROUND)
    named = {"log_root": root.parent, "exp_name": root.name}
    train.run(Flags("train", data_path=prepared, **named, **{**SETTINGS, **flags.settings}))

    model = api.load(root)
    folder, scores = decode(model, locate(Experiment.open(root).data_dir))
    print(f"\nScores on {TOWNS['test']} towns that the model has not seen:\n{table(scores)}")
    print(f"\nOne of them, with the quotes marked:\n{test[0]['background']}\n")
    for turn, response in zip(test, model.respond_all(test[:_TURNS_SHOWN])):
        print(f"  you>    {turn['context'][-1]}\n  refnet> {highlighted(response)}")

    town = root / "town.txt"
    town.write_text(test[0]["background"] + "\n", encoding="utf-8")
    print(f"\nEvery response, and why: {folder / REPORT}\nTalk about this town yourself:")
    print(f"  {_command('chat', **named, background_path=town)}")
