"""The demo: a generated corpus through the real prepare, train and decode."""

import shlex
from pathlib import Path
from typing import Any, Mapping

import refnet
from refnet.commands.chat import highlighted
from refnet.commands.decode import decode
from refnet.commands.train import train
from refnet.corpus.conversations import DEFAULT_BACKGROUND
from refnet.corpus.invented import write_corpus
from refnet.scoring.scorer import table
from refnet.storage.data_files import locate
from refnet.storage.experiment import Experiment
from refnet.storage.new_experiment import Request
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


def demo(root: Path, given: Mapping[str, Any], command: str) -> None:
    """Trains in `root`, shows the result, and prints the `command` line that chats with it."""
    log.info("The demo's towns and conversations are generated. None of them is real.")
    raw, prepared = root / "generated", root / "prepared"
    test = write_corpus(raw, TOWNS)["test"]
    prepare(locate(str(raw)), prepared, DEFAULT_BACKGROUND)
    train(Request(root, {**SETTINGS, **given}, str(prepared)))

    model = refnet.load(root)
    folder, scores = decode(model, locate(str(Experiment.open(root).data_dir)))
    print(f"\nScores on {TOWNS['test']} towns that the model has not seen:\n{table(scores)}")
    print(f"\nOne of them, with the quotes marked:\n{test[0]['background']}\n")
    for turn, response in zip(test, model.respond_all(test[:_TURNS_SHOWN])):
        print(f"  you>    {turn['context'][-1]}\n  refnet> {highlighted(response)}")

    town = root / "town.txt"
    town.write_text(test[0]["background"] + "\n", encoding="utf-8")
    flags = ["--mode=chat", f"--log_root={root.parent}", f"--exp_name={root.name}", f"--background_path={town}"]
    print(f"\nEvery response, and why: {folder / REPORT}\nTalk about this town yourself:")
    print(f"  {command} {' '.join(map(shlex.quote, flags))}")
