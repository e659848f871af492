import logging
import re
import time
from types import SimpleNamespace

import pytest

from refnet import progress
from refnet.progress import Progress


def estimates(seconds, monkeypatch, caplog, **options):
    """For each step that gives a time left, its ratio to the true one. The clock is made up."""
    if progress.time is time:
        monkeypatch.setattr(progress, "time", SimpleNamespace(now=0, monotonic=lambda: progress.time.now))
    clock = progress.time
    caplog.clear()
    with caplog.at_level(logging.INFO, "refnet"), Progress("Work", len(seconds), "step", **options) as work:
        for taken in seconds:
            clock.now += taken
            work.advance(announce=True)
    found = (re.search(r"(\d+):(\d+) left", message) for message in caplog.messages[: len(seconds) * 3 // 4])
    return [(60 * int(left[1]) + int(left[2])) / sum(seconds[n:]) for n, left in enumerate(found, 1) if left]


@pytest.mark.parametrize(
    "seconds",
    [[0.5] * 400, [20] + [0.5] * 400, [9, 5, 3, 2] + [0.4] * 400, ([10] + [0] * 29) * 20, [0] * 5 + [1] * 200],
    ids=["steady", "slow start", "warming up", "batches", "quick start"],
)
def test_the_time_left_is_within_a_factor_of_two_whenever_it_is_shown(seconds, monkeypatch, caplog):
    ratios = estimates(seconds, monkeypatch, caplog)
    assert len(ratios) > len(seconds) / 3 and 0.5 <= min(ratios) <= max(ratios) <= 2


def test_short_epochs_that_share_a_pace_give_a_time_left(monkeypatch, caplog):
    assert not estimates([0.1] * 10, monkeypatch, caplog)
    pace = progress.Pace()
    assert [bool(estimates([0.1] * 10, monkeypatch, caplog, pace=pace)) for _ in range(4)][::3] == [False, True]
