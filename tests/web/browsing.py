"""Chromium, and the few things that the pages' tests ask of it."""

import os
import re
import shutil

import pytest

HOSTILE = "</script><img/src=x/onerror=document.title='broken'><!--"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


def _luminance(colour):
    channels = [int(number) / 255 for number in re.fullmatch(r"rgb\((\d+), (\d+), (\d+)\)", colour).groups()]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


class Browser:
    def __init__(self):
        webdriver = pytest.importorskip("selenium.webdriver")
        if not (shutil.which("chromium") and shutil.which("chromedriver")):
            pytest.skip("needs chromium and chromedriver")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["--headless", "--disable-gpu", *_QUIET, *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.run, self.back, self.reload = self.driver.execute_script, self.driver.back, self.driver.refresh
        self.keys, self._wait = webdriver.Keys, pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait
        self._is_asking = pytest.importorskip("selenium.webdriver.support.expected_conditions").alert_is_present()

    def open(self, address, width=1200, height=800, scheme="light"):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.driver.get(address)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def each(self, selector, expression):
        """A JavaScript expression's value for each `node` that matches."""
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map(node => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def text(self, selector):
        """As it is shown, on one line."""
        return " ".join(self.each(selector, "node.innerText")[0].split())

    def enter(self, selector, value):
        """Sets a control at once, as pasting or choosing does."""
        self.run(
            "const node = document.querySelector(arguments[0]); node.value = arguments[1];"
            "for (const name of ['input', 'change']) node.dispatchEvent(new Event(name))",
            selector,
            value,
        )

    def press(self, *names):
        self.driver.switch_to.active_element.send_keys(*(getattr(self.keys, name) for name in names))

    def click(self, selector):
        self.find(selector).click()

    def value(self, selector):
        return self.find(selector).get_property("value")

    def listed(self, menu, choice):
        """The ids on show after a choice in a menu."""
        self.enter(f"[name={menu}]", choice)
        return self.texts("h3")

    def wait_for(self, selector, count=1):
        self._wait(self.driver, 60, 0.02).until(lambda _: len(self.texts(selector)) == count, selector)

    def reply(self, agree):
        """Answers the question that the page asks, and returns it. One that no test expects is an error."""
        dialog = self._wait(self.driver, 60, 0.02).until(self._is_asking)
        question = dialog.text
        (dialog.accept if agree else dialog.dismiss)()
        return question

    def lines(self, selector):
        """How many lines the text of each match takes."""
        boxes = "(range => (range.selectNodeContents(node), [...range.getClientRects()]))(new Range())"
        starts_a_line = "(box, n, all) => !n || box.top + box.height / 2 > all[n - 1].bottom"
        return self.each(selector, f"{boxes}.filter({starts_a_line}).length")

    def smallest_target(self):
        """The least height or width of any control on show."""
        boxes = self.each("button, input, select, summary, h3 a", "node.getBoundingClientRect().toJSON()")
        return min(min(box["width"], box["height"]) for box in boxes if box["height"])

    def contrast(self, selector):
        """WCAG's ratio of some text to the card that it is on."""
        text, card = self.each(
            selector,
            "[getComputedStyle(node), getComputedStyle(node.closest('.card'))].map("
            "(style, back) => back ? style.backgroundColor : style.color)",
        )[0]
        dark, light = sorted(map(_luminance, (text, card)))
        return (light + 0.05) / (dark + 0.05)

    def in_window(self, selector):
        (box,) = self.each(selector, "node.getBoundingClientRect().toJSON()")
        width, height = self.run("return [innerWidth, innerHeight]")
        return 0 <= box["top"] < box["bottom"] <= height and 0 <= box["left"] < box["right"] <= width

    def fits_width(self):
        return self.run("return document.documentElement.scrollWidth <= innerWidth")

    def errors(self):
        """What scripts threw, or the page's policy refused, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]
