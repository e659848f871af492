"""A pretrained encoder over many texts, beside transformers if installed."""

import time
from importlib.util import find_spec
from typing import Any, Callable, Dict, Iterator, List, Tuple

from benchmarks import generated
from refnet.backend import fast_bfloat16
from refnet.corpus.examples import convert
from refnet.corpus.layouts import questions
from refnet.corpus.records import Record
from refnet.corpus.turns import Reading
from refnet.data import Example
from refnet.pretrained.files import CONFIG, find
from refnet.pretrained.reader import Reader
from refnet.runtime.cores import cores
from refnet.settings import Settings

_TEXTS, _TOWNS_PER_TEXT = 16, 3  # about 200 pieces each
_ROUNDS, _BATCH = 3, 8


def _transformers(folder: str, examples: List[Example]) -> Callable[[], Any]:
    """As its documentation shows: float32, in padded batches."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_num_threads(cores())
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    pairs = [(example.turns[-1], example.text) for example in examples]

    def run() -> None:
        with torch.inference_mode():
            for first in range(0, len(pairs), _BATCH):
                model(**tokenizer(pairs[first : first + _BATCH], padding=True, return_tensors="pt"))

    return run


def seconds_per_text(name: str) -> Iterator[Tuple[str, float]]:
    """Each side's best of a few rounds, in which they take turns."""
    files, settings = find(name), Settings(pretrained_encoder=name, last_turn_alone=True)
    turns = (questions(Record(record, ""), Reading())[0] for record in generated.towns(_TEXTS, _TOWNS_PER_TEXT))
    examples = [convert(turn, settings.max_bac_enc_steps).example for turn in turns]

    def ours(bfloat16: bool) -> Callable[[], Any]:
        reader = Reader(files, settings, bfloat16=bfloat16)
        return lambda: reader(examples)

    sides = {"RefNet, float32": ours(False)}
    if fast_bfloat16():
        sides["RefNet, bfloat16"] = ours(True)
    if find_spec("transformers") and find_spec("torch"):
        sides["transformers, float32"] = _transformers(str(files[CONFIG].parent), examples)
    times: Dict[str, List[float]] = {side: [] for side in sides}
    for _ in range(_ROUNDS):
        for side, run in sides.items():
            started = time.perf_counter()
            run()
            times[side].append(time.perf_counter() - started)
    return ((side, min(seconds) / len(examples)) for side, seconds in times.items())
