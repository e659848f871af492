"""`make bench`: times every mode as users call it. Name groups to run only those: `make bench ONLY=train`."""

import sys
import tempfile
import time
from functools import lru_cache
from pathlib import Path
from typing import Any, Dict, Optional, Sequence, Tuple

import numpy as np

import refnet
from benchmarks import clients, encoder, generated, step
from benchmarks.generated import HOLL_E, RESPONSE_TOKENS
from benchmarks.measure import Run, command, forward_flops, matmul_rate
from refnet.backend import tf
from refnet.commands.demo import SETTINGS as DEMO
from refnet.corpus.invented import as_lines
from refnet.pretrained.files import RECOMMENDED_READER
from refnet.storage.experiment import Experiment

SHORT, LONG, BRIEF = 256, 1200, 40  # background tokens, at most
MEAN_SHARE = 0.95  # of that
SMALL: Dict[str, Any] = {"hidden_dim": 64, "emb_dim": 64, "vocab_size": 3000}
ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEMO_SIZES = {name: value for name, value in DEMO.items() if name != "epoch_num"}
# A barely trained model does not know when to stop, so it is held to the length of a real response.
REAL_LENGTH: Dict[str, Any] = {"min_dec_steps": RESPONSE_TOKENS + 1, "max_dec_steps": RESPONSE_TOKENS + 1}


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rate = matmul_rate()
        self.data = lru_cache(maxsize=None)(self._prepare)
        print(f"Matrix products run at {self.rate / 1e9:.0f} GFLOP/s here; 'rate' is the share of that in use.\n")
        print(f"{'':42}{'time':>9}{'peak':>9}{'rate':>6}")

    def show(self, name: str, seconds: float, run: Optional[Run], flops: float = 0, note: str = "") -> None:
        peak = f"{run.peak_gb:.2f} GB" if run else ""
        share = f"{flops / seconds / self.rate:.0%}" if flops else ""
        print(f"{name:42}{seconds:7.3g} s{peak:>9}{share:>6}  {note}", flush=True)

    def _prepare(self, scale: float, tokens: int) -> Path:
        """Prepared data with `scale` times Holl-E's number of examples."""
        counts = {split: round(scale * count) for split, count in HOLL_E.items()}
        raw = generated.write_raw(self.folder / f"raw-{scale}-{tokens}", counts, tokens)
        run = command("prepare", data_path=raw, output_dir=raw / "prepared", max_bac_enc_steps=max(tokens, 300))
        self.show(f"prepare {sum(counts.values()):,} of {tokens} tokens", run.seconds, run)
        with (raw / "prepared" / "vocab").open("a") as vocab:  # a small corpus has too few words for the paper's size
            vocab.writelines(f"filler{number} 1\n" for number in range(25_000))
        return raw / "prepared"

    def train(self, name: str, steps: int, scale: float = 0.05, tokens: int = SHORT, **settings: Any) -> Dict[str, Any]:
        """Shows the mean step after the first, from the event file. Returns the flags that name the experiment."""
        named: Dict[str, Any] = {"log_root": self.folder, "exp_name": name}
        if not Experiment.exists(self.folder / name):
            run = command(
                "train", data_path=self.data(scale, tokens), max_steps=steps, validate=False, **named, **settings
            )
            experiment = Experiment.open(self.folder / name)
            (file,) = experiment.train_dir.glob("events.*")
            events = tf.train.summary_iterator(str(file))
            waits = {e.wall_time: v.simple_value for e in events for v in e.summary.value if "waiting" in v.tag}
            first, *later = sorted(waits)
            flops = 3 * experiment.settings.batch_size * forward_flops(experiment.settings, MEAN_SHARE * tokens)
            flops *= experiment.settings.model == "refnet"
            waiting = sum(waits[end] for end in later) / (later[-1] - first)
            note = f"first step done after {first - run.launched:.1f} s; {waiting:.2%} waiting for batches"
            self.show(f"train step, {name}", (later[-1] - first) / len(later), run, flops, note)
        return named

    def decode(self, name: str, named: Dict[str, Any], scale: float, tokens: int = SHORT, **flags: Any) -> None:
        count, out = round(scale * HOLL_E["test"]), Path(tempfile.mkdtemp(dir=str(self.folder)))
        run = command("decode", data_path=self.data(scale, tokens), output_dir=out, **named, **REAL_LENGTH, **flags)
        settings = Experiment.open(self.folder / named["exp_name"]).settings
        flops = count * forward_flops(settings, MEAN_SHARE * tokens) * (settings.model == "refnet")
        report_mb = (out / "report.html").stat().st_size / 1e6
        note = f"{1000 * run.seconds / count:.1f} ms an example; report {report_mb:.1f} MB"
        self.show(f"decode {count:,}, {name}", run.seconds, run, flops, note)

    def respond(self, name: str, questions: Sequence[Tuple[str, Any]], **options: Any) -> None:
        """Shows the median response from Python, after the first."""
        model, seconds = refnet.load(self.folder / name, **options), []
        for background, context in questions:
            started = time.perf_counter()
            model.respond(background, context)
            seconds.append(time.perf_counter() - started)
        model.close()
        self.show(f"one response, {name}", float(np.median(seconds[1:])), None)


def bench_main(bench: Bench) -> None:
    """The four times that matter most."""
    paper = bench.train("paper", 7)
    bench.train("small", 30, **SMALL)
    bench.decode("paper", paper, 0.063)
    bench.respond("paper", [(r["mixed"], r["context"]) for r in generated.records(61, SHORT)], **REAL_LENGTH)


def bench_prepare(bench: Bench) -> None:
    for scale in (0.05, 1):
        bench.data(scale, SHORT)
    for layout in generated.LAYOUTS:
        for count in (3_000, 30_000):
            path = generated.write_layout(bench.folder / f"{layout}-{count}.json", layout, count)
            run = command("prepare", data_path=path, output_dir=path.with_suffix(""))
            bench.show(f"prepare {count:,} in one file, {layout}", run.seconds, run)


def bench_train(bench: Bench) -> None:
    bench.train("paper", 7)
    bench.train("rnn", 4, multi_hop_span_pre_mode="rnn")
    bench.train("no matching layer", 6, matching_layer=False)
    bench.train("Luong", 4, attention="luong")
    bench.train("overlap feature", 4, overlap_feature=True)
    bench.train("batch 1", 10, batch_size=1)
    bench.train("batch 64", 3, batch_size=64)
    bench.train("mixed-long", 3, 0.005, LONG)
    for model in ("gttp", "s2sa", "s2s", "bidaf"):
        bench.train(model, 6, model=model)
    bench.train("small", 30, **SMALL)
    bench.train("demo sizes", 50, 0.05, BRIEF, **DEMO_SIZES)


def bench_decode(bench: Bench) -> None:
    paper = bench.train("paper", 7)
    bench.decode("paper", paper, 0.05)
    bench.decode("paper", paper, 0.005)
    bench.decode("paper, beam 4", paper, 0.005, beam_size=4)
    for width in (40, 400):
        bench.decode(f"paper, beam {width}", paper, 0.0003, beam_size=width)
    bench.decode("paper, batch 1", paper, 0.005, batch_size=1)
    for model in ("gttp", "s2sa", "s2s", "bidaf"):
        bench.decode(model, bench.train(model, 6, model=model), 0.05)
    bench.decode("Luong", bench.train("Luong", 4, attention="luong"), 0.05)
    bench.decode("mixed-long", bench.train("mixed-long", 3, 0.005, LONG), 0.005, LONG)

    named = {"log_root": bench.folder, "exp_name": "one epoch"}
    command("train", data_path=bench.data(0.05, BRIEF), epoch_num=1, validate=False, **named, **DEMO_SIZES)
    run = command("eval", **named)
    bench.show(f"eval {round(0.05 * HOLL_E['dev'])}, demo sizes", run.seconds, run)


def bench_score(bench: Bench) -> None:
    for count in (100, HOLL_E["test"]):
        run = command("score", **generated.write_outputs(bench.folder, count))
        bench.show(f"score {count:,}, with three references", run.seconds, run)


def bench_compare(bench: Bench) -> None:
    for count in (272, HOLL_E["test"]):
        generated.write_outputs(bench.folder, count, systems=15)
        rows = (f"{bench.folder}/output-{count}-{pattern}.jsonl" for pattern in ("[0-2]", "[3-5]", "[6-9]", "1?"))
        run = command("compare", runs=",".join(rows), output_dir=bench.folder / f"table-{count}")
        bench.show(f"compare 15 runs of {count:,}", run.seconds, run)


def bench_serve(bench: Bench) -> None:
    for name, named, count in (
        ("paper", bench.train("paper", 7), 160),
        ("small", bench.train("small", 30, **SMALL), 480),
    ):
        records = [{"background": r["mixed"], "context": r["context"]} for r in generated.records(count, SHORT)]
        with clients.server(**named, **REAL_LENGTH) as port:
            for number in (1, 16):
                load = clients.load(port, records[: count // 4] if number == 1 else records, number)
                note = f"{load.rate:.0f} answers a second; 95% within {1000 * load.slow:.0f} ms"
                bench.show(f"serve {number} at once, {name}", load.median, None, note=note)


def bench_pretrained(bench: Bench) -> None:
    """It downloads the encoder."""
    path, turns = bench.folder / "towns.jsonl", generated.towns(400, per_background=4)
    path.write_text(as_lines(turns))
    named: Dict[str, Any] = {"log_root": bench.folder, "exp_name": "pretrained"}
    run = command("train", data_path=path, pretrained_encoder=ENCODER, **named)
    bench.show(f"train on {len(turns)} turns, pretrained", run.seconds, run)
    run = command("decode", data_path=path, **named)
    bench.show(f"decode {len(turns)}, pretrained", run.seconds, run)
    bench.respond("pretrained", [(turn["background"], turn["context"]) for turn in turns[:21]])


def bench_encoder(bench: Bench) -> None:
    """It downloads both encoders."""
    for name, label in ((ENCODER, "MiniLM"), (RECOMMENDED_READER, "RoBERTa")):
        for side, seconds in encoder.seconds_per_text(name):
            bench.show(f"a text, {label}, {side}", seconds, None)


def bench_long(bench: Bench) -> None:
    """Later questions about one document, which the first has cut and indexed. It downloads the reader."""
    bench.train("small", 30, **SMALL)
    models = {
        "small": refnet.load(bench.folder / "small", **REAL_LENGTH),
        "reader": refnet.load(reader=RECOMMENDED_READER),
    }
    turns = generated.towns(1000, per_background=2)
    for name, model in models.items():
        for paragraphs in (1, 30, 1000):
            document, seconds = "\n\n".join(turn["background"] for turn in turns[:paragraphs]), []
            for turn in turns[:9]:
                started = time.perf_counter()
                model.respond(document, turn["context"])
                seconds.append(time.perf_counter() - started)
            note = f"the first took {seconds[0]:.2f} s"
            bench.show(
                f"one response, {name}, {len(document.split()):,} words", float(np.median(seconds[1:])), None, note=note
            )
        model.close()


def bench_ops(_: Bench) -> None:
    for name, count in step.op_counts():
        print(f"{'ops in ' + name:49}{count:9,}", flush=True)


def bench_scale(bench: Bench) -> None:
    """Holl-E's number of examples and ten times that. Short texts and the demo's sizes keep it to minutes."""
    for scale in (1, 10):
        named = bench.train(f"demo sizes, {scale} x Holl-E", 30, scale, BRIEF, **DEMO_SIZES)
        bench.decode("demo sizes", named, scale, BRIEF)


GROUPS = {
    "main": bench_main,
    "prepare": bench_prepare,
    "train": bench_train,
    "decode": bench_decode,
    "score": bench_score,
    "compare": bench_compare,
    "serve": bench_serve,
    "pretrained": bench_pretrained,
    "encoder": bench_encoder,
    "long": bench_long,
    "ops": bench_ops,
    "scale": bench_scale,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(GROUPS):
        sys.exit(f"The groups are {', '.join(GROUPS)}.")
    tf.logging.set_verbosity(tf.logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        shared = Bench(Path(scratch))
        for group in sys.argv[1:] or GROUPS:
            GROUPS[group](shared)
