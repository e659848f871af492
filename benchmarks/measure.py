"""Runs the command as a user would and measures it; and what its arithmetic alone would take."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any, List, NamedTuple

from benchmarks.generated import CONTEXT_TOKENS, RESPONSE_TOKENS
from refnet.backend import tf
from refnet.runtime.devices import choose_gpu, confined_to
from refnet.settings import Settings

_SCRIPT = Path(__file__).parent.parent / "run_summarization.py"
# A child's peak memory starts at its parent's, so a small process in between launches it and reports.
_LAUNCHER = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)


class Run(NamedTuple):
    launched: float
    seconds: float
    peak_gb: float


def arguments(mode: str, **flags: Any) -> List[str]:
    """A command line."""
    return [sys.executable, str(_SCRIPT), f"--mode={mode}", *(f"--{name}={value}" for name, value in flags.items())]


def command(mode: str, **flags: Any) -> Run:
    """One command, from launch to exit."""
    launched = time.time()
    result = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *arguments(mode, **flags)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    if result.returncode:
        sys.exit(result.stderr.decode())
    return Run(launched, time.time() - launched, int(result.stdout) * 1024 / 1e9)


def matmul_rate() -> float:
    """The best FLOP/s that TensorFlow reaches here on a large float32 product."""
    size, times = 2000, []
    with tf.Graph().as_default(), tf.Session(config=confined_to(choose_gpu())) as session:
        matrix = tf.Variable(tf.random_normal([size, size]))
        product = tf.matmul(matrix, matrix).op
        session.run(matrix.initializer)
        for _ in range(10):
            started = time.perf_counter()
            session.run(product)
            times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def forward_flops(settings: Settings, background_tokens: float) -> float:
    """The matrix products of one example's teacher-forced pass, in their fast form. Training takes three times this."""
    h, e, t, j = settings.hidden_dim, settings.emb_dim, background_tokens, CONTEXT_TOKENS
    products = (t + j) * (e + h) * 8 * h + t * 4 * h * h  # encoders and span keys
    if settings.matching_layer:
        products += t * (8 * h + j) * 8 * h + j * 16 * h * h + t * j * 4 * h
    if settings.attention == "additive":
        products += (t + j) * 4 * h * h
    products += (RESPONSE_TOKENS + 1) * (h * settings.vocab_size + 17 * h * h + 8 * h * e + (t + j) * 4 * h)
    return 2 * products
