import numpy as np
import pytest

from refnet.scoring import significance
from refnet.scoring.lines import Line
from refnet.scoring.scorer import Scorer
from refnet.scoring.significance import compared

REFERENCE = list("abcdefghijkl")


@pytest.fixture(scope="module")
def by_quality():
    """The statistics of responses that have from 3 to 12 tokens right."""
    scorer = Scorer()
    for right in range(3, 13):
        scorer.add(Line("", REFERENCE[:right] + ["x"] * (12 - right), (), "", True, REFERENCE, ()))
    return scorer.statistics()


def test_a_system_against_itself_is_not_significant_and_a_better_one_is(by_quality):
    quality = np.random.RandomState(0).randint(9, size=200)
    (first, same, better), p_values = compared(
        [[by_quality[quality]], [by_quality[quality]], [by_quality[quality + 1]]], ["bleu", "f1"]
    )
    assert (first["bleu"]["p"], same["bleu"]["p"], better["bleu"]["p"]) == (None, 1, 0.001)
    assert first["bleu"]["low"] < first["bleu"]["mean"] < first["bleu"]["high"] and first["f1"]["mean"] is None
    assert p_values == {"bleu": [[None, 1, 0.001], [1, None, 0.001], [0.001, 0.001, None]], "f1": [[None] * 3] * 3}
    assert (better["bleu"]["count"], better["f1"]["count"]) == (200, 0)


def test_the_interval_of_a_mean_is_the_textbooks_and_seeds_give_the_deviation(by_quality):
    runs = [by_quality[np.random.RandomState(seed).randint(10, size=400)] for seed in range(3)]
    ((cell,),) = [row.values() for row in compared([runs], ["rouge_l"])[0]]
    values = np.array([run[:, 6] for run in runs])
    assert (cell["mean"], cell["sd"]) == pytest.approx((values.mean(), values.mean(1).std(ddof=1)), abs=0.01)
    assert cell["high"] - cell["low"] == pytest.approx(2 * 1.96 * values.mean(0).std() / 20, rel=0.1)


@pytest.mark.parametrize("seeds", [1, 3])
def test_equally_good_systems_differ_about_one_time_in_twenty(by_quality, monkeypatch, seeds):
    monkeypatch.setattr(significance, "RESAMPLES", 200)
    rng, found = np.random.RandomState(0), []
    for _ in range(300):
        difficulty = rng.randint(6, size=120)
        systems = [[by_quality[difficulty + rng.randint(5, size=120)] for _ in range(seeds)] for _ in range(2)]
        found.append([cell["p"] < 0.05 for cell in compared(systems, ["bleu", "rouge_l"])[0][1].values()])
    assert np.mean(found, 0) == pytest.approx([0.05, 0.05], abs=0.03)


@pytest.mark.parametrize("better, worse, p", [(1, 0, 1), (3, 0, 0.25), (7, 0, 0.0157), (5, 1, 0.2188), (10, 0, 0.002)])
@pytest.mark.parametrize("same, seeds", [(0, 1), (200, 2)])
def test_few_differing_examples_get_the_exact_test(by_quality, better, worse, p, same, seeds):
    """Here that is the sign test: for 5 against 1, 2 * (1 + 6) / 2**6."""
    first, other = by_quality[[5] * (better + worse + same)], by_quality[[6] * better + [4] * worse + [5] * same]
    cells = compared([[first] * seeds, [other] * seeds], ["bleu", "rouge_l"])[0][1]
    assert [cell["p"] for cell in cells.values()] == [p, p]
