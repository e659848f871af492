import html
import json
import os
import re
import shutil
import subprocess

import pytest

from golden_tiny import EXAMPLES, answers
from refnet.scoring.report import Report

HOSTILE = "</script><img/src=x/onerror=document.title='broken'><!--"
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const texts = selector => all(selector).map(element => element.textContent);
const set = (id, value, event) => { byId(id).value = value; byId(id).dispatchEvent(new Event(event)); };
const seen = { ids: texts("h2"), images: all("img").length, scores: texts("#scores td") };
seen.gold = texts("article:first-child .gold").join("");
seen.quoted = texts("article:first-child .token.q").join(" ");
const tokens = all("article:first-child .token");
tokens[4].dispatchEvent(new Event("mouseenter"));
seen.pointed = [texts(".why")[0], all(".attended").length];
tokens[0].focus();
tokens[0].dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
seen.focused = tokens.indexOf(document.activeElement);
byId("next").click();
seen.count = byId("count").textContent;
set("sort", "rouge_l:1", "change");
seen.worst = texts("h2")[0];
set("search", "ONERROR", "input");
seen.found = texts("h2");
document.body.textContent = "SEEN" + JSON.stringify(seen) + "END";
</script>"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_in_a_browser(tiny_model, tmp_path):
    examples = [*EXAMPLES * 4, EXAMPLES[0]._replace(example_id=HOSTILE, context=[HOSTILE], background=[HOSTILE] * 9)]
    with (tmp_path / "report.html").open("w", encoding="utf-8") as file:
        report = Report(file, tiny_model.settings)
        for number, (example, response) in enumerate(zip(examples, answers(tiny_model, examples)[0])):
            report.add(example, response, {"rouge_l": 100 - number})
        report.finish({}, {"checkpoint": HOSTILE})
        file.write(PROBE)
    quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    flags = ["--headless", f"--user-data-dir={tmp_path}/profile", *quiet, *["--no-sandbox"] * (os.geteuid() == 0)]
    page = subprocess.check_output(["chromium", *flags, "--dump-dom", (tmp_path / "report.html").as_uri()], timeout=200)
    seen = json.loads(html.unescape(re.search("SEEN(.*)END", page.decode()).group(1)))

    assert seen["ids"] == [example.example_id for example in examples[:25]]
    assert seen["scores"] == []
    assert (seen["gold"], seen["quoted"]) == ("the ending is great", "the the is slow but the")
    assert re.search(r"was quoted.* quote 55\.7%\nAttention: “", seen["pointed"][0]) and seen["pointed"][1] == 3
    assert (seen["focused"], seen["count"]) == (1, "26–29 of 29")
    assert (seen["worst"], seen["found"], seen["images"]) == (HOSTILE, [HOSTILE], 0)
