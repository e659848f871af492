"""A row of a table for each system: means, intervals and p-values, by a paired bootstrap over the examples.

A system's score on a resample is the mean of its runs' scores on it. So the test asks whether these runs would
differ on other examples too, and the deviation beside it shows what another seed could do.
"""

import math
from itertools import combinations, product
from typing import Any, Dict, List, Optional, Sequence, Tuple

import numpy as np

from refnet.scoring.scorer import NAMES, columns_of, counts_of, score_of, scores_of

RESAMPLES, SEED = 1000, 0
MOST_EXACT = 10  # differing examples. With more, an exact test could give less than the bootstrap's least, 0.001
PValues = List[List[Optional[float]]]  # of each system against each other one


def _resampled(statistics: np.ndarray) -> np.ndarray:
    """From statistics [runs, examples, columns], the scores [runs, resamples, NAMES]. All runs get the same draws."""
    runs, examples, _ = statistics.shape
    rng = np.random.RandomState(SEED)
    by_example = np.concatenate(statistics, 1)
    sums = []
    for _ in range(RESAMPLES // 100):  # in parts, which bounds the memory
        drawn = [np.bincount(rng.randint(examples, size=examples), minlength=examples) for _ in range(100)]
        sums.append(np.array(drawn, float) @ by_example)
    return scores_of(np.stack(np.split(np.concatenate(sums), runs, 1)))


def _p_value(difference: float, resampled: np.ndarray) -> Optional[float]:
    """Two-sided: how often a resample's difference is as far from the usual one as the observed one is from 0."""
    resampled = resampled[~np.isnan(resampled)]
    if np.isnan(difference) or not len(resampled):
        return None
    as_far = np.abs(resampled - resampled.mean()) >= abs(difference) - 1e-9
    return round((1 + int(as_far.sum())) / (1 + len(resampled)), 4)


def _exact_p_value(name: str, ours: np.ndarray, theirs: np.ndarray) -> Optional[float]:
    """If few examples differ: the share of all ways to swap them between two systems that leave those as far apart.

    A bootstrap cannot see how little three examples show, since all its resamples of them agree.
    """
    change = theirs - ours  # [examples, columns_of(name)]
    change = change[np.abs(change).max(1) > 1e-9]
    if len(change) > MOST_EXACT:
        return None
    swapped = np.array(list(product((0, 1), repeat=len(change)))) @ change  # the first row swaps none
    apart = np.abs(score_of(name, ours.sum(0) + swapped) - score_of(name, theirs.sum(0) - swapped))
    as_far = np.where(np.isnan(apart), np.inf, apart) >= apart[0] - 1e-9
    return math.ceil(10_000 * as_far.mean()) / 10_000


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the runs that have each score."""
    counts = (~np.isnan(values)).sum(0)
    return np.nansum(values, 0) / np.where(counts, counts, np.nan)


def compared(
    systems: Sequence[Sequence[np.ndarray]], names: Sequence[str]
) -> Tuple[List[Dict[str, Any]], Dict[str, PValues]]:
    """For systems whose runs' `Scorer.statistics` are in one order: a row of cells each, and each score's p-values."""
    statistics = np.stack([run for runs in systems for run in runs])
    ends = np.cumsum([len(runs) for runs in systems])[:-1]
    sums = statistics.sum(1)
    observed, counts = np.split(scores_of(sums), ends), np.split(counts_of(sums), ends)
    means = [_mean(runs) for runs in observed]
    resampled = [_mean(runs) for runs in np.split(_resampled(statistics), ends)]
    by_example = [runs.mean(0) for runs in np.split(statistics, ends)]

    p_values: Dict[str, PValues] = {name: [[None] * len(systems) for _ in systems] for name in names}
    for name, table in p_values.items():
        column, parts = NAMES.index(name), [system[:, columns_of(name)] for system in by_example]
        for one, other in combinations(range(len(systems)), 2):
            p = _p_value((means[one] - means[other])[column], resampled[one][:, column] - resampled[other][:, column])
            table[one][other] = table[other][one] = p and (_exact_p_value(name, parts[one], parts[other]) or p)

    def cell(row: int, name: str) -> Dict[str, Optional[float]]:
        column = NAMES.index(name)
        runs = observed[row][:, column]
        runs = runs[~np.isnan(runs)]
        rest = {"p": p_values[name][row][0], "count": int(round(counts[row][:, column].mean()))}
        if not len(runs):
            return {**dict.fromkeys(("mean", "sd", "low", "high")), **rest}
        low, high = np.nanpercentile(resampled[row][:, column], [2.5, 97.5])
        figures = {"mean": runs.mean(), "sd": runs.std(ddof=1) if len(runs) > 1 else 0, "low": low, "high": high}
        return {**{key: round(float(value), 2) for key, value in figures.items()}, **rest}

    return [{name: cell(row, name) for name in names} for row in range(len(systems))], p_values
