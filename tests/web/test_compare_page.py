import pytest
from browsing import HOSTILE

from helpers import named, read_json, read_lines, succeeds, write_lines
from refnet.commands.compare import read_run
from refnet.scoring.comparison import System, compare
from refnet.scoring.published import SOURCE
from refnet.web.compare import compare_page

pytestmark = pytest.mark.slow
REFERENCE = "the plates and cups are here"


def system(folder, name, changes):
    """Thirty right responses, but for some changes by number."""
    right = {"response": REFERENCE, "reference": REFERENCE, "question": "Where?"}
    lines = [{"example_id": f"n{n}", **right, **changes.get(n, {})} for n in range(30)]
    return System(name, [read_run(write_lines(folder / "output.jsonl", lines), None)])


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    other = {3: {"response": "the cups are sand"}, 27: {"response": HOSTILE}, 9: {"answerable": False}}
    compared = compare([system(folder, "ours", {0: {"question": ["not text"]}}), system(folder, HOSTILE, other)], None)
    published = {"name": "GTTP", "scores": {"rouge_l": 25.67}, "differences": {"rouge_l": 1.5}}
    compared.table.update(published=[published], notes=[SOURCE])
    (folder / "compare.html").write_text(compare_page(compared), encoding="utf-8")
    return (folder / "compare.html").as_uri()


def test_the_tables(browser, page):
    browser.open(page, 390)
    assert browser.texts("tbody th") == ["ours", HOSTILE, "GTTP"] and browser.fits_width()
    assert "25.67 (ours +1.50)" in browser.text("#tables") and SOURCE in browser.texts("#notes p")
    ours, theirs = browser.each("[data-title=BLEU] .range", "['x1', 'x2'].map(end => node.getAttribute(end))")
    assert (ours, theirs[0]) == (["100%", "100%"], "0%")
    assert browser.each("#validation", "node.hidden") == [True]


def test_the_responses_side_by_side(browser, page):
    browser.open(page)
    assert browser.text("article").startswith("n0 ROUGE-L, with the best in green LAST TURN Where?")
    for order in ("-range", "-wording", "gain1"):
        browser.enter("[name=sort]", order)
        assert browser.texts("h3")[:4] == ["n9", "n27", "n3", "n0"]
    assert browser.texts(".responses > div")[1:4:2] == [f"{HOSTILE} 0.0Declined to answer", f"{HOSTILE} 0.0{HOSTILE}"]
    browser.enter("[name=score]", "bleu")
    browser.enter("[type=search]", "sand")
    browser.reload()
    assert (browser.texts("h3"), browser.texts(".match")) == (["n3"], ["sand"])
    browser.back()
    assert browser.each(".toolbar > input, select", "node.value") == ["", "gain1", "bleu"]
    assert browser.text(".status") == "1–25 of 30"


def test_an_experiment_has_one_curve_and_its_questions(browser, experiment, tmp_path):
    succeeds("decode", **named(experiment))
    (output,) = experiment.glob("decode/*/output.jsonl")
    succeeds("compare", runs=f"a={experiment},again={output}", output_dir=tmp_path / "table")
    browser.open((tmp_path / "table" / "compare.html").as_uri())
    history = read_json(experiment / "validation.json")
    points = {f"model.ckpt-{e['step']}": f"a, epoch {e['epoch']}: {e['bleu']:.2f}" for e in history["epochs"]}
    assert browser.texts("figure:first-child circle") == list(points.values())
    assert browser.texts("figure:first-child .best") == [points[history["best"]]]
    assert browser.texts("article .columns > :first-child p") == [line["question"] for line in read_lines(output)]
