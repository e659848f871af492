"""Chromium, and the few things that the pages' tests ask of it."""

import os
import shutil
import time

import pytest

HOSTILE = "</script><img/src=x/onerror=document.title='broken'><!--"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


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
        self.keys = webdriver.Keys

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

    def wait_for(self, selector, count=1):
        deadline = time.monotonic() + 60
        while len(self.texts(selector)) != count:
            assert time.monotonic() < deadline, selector
            time.sleep(0.02)

    def in_window(self, selector):
        (box,) = self.each(selector, "node.getBoundingClientRect().toJSON()")
        width, height = self.run("return [innerWidth, innerHeight]")
        return 0 <= box["top"] < box["bottom"] <= height and 0 <= box["left"] < box["right"] <= width

    def fits_width(self):
        return self.run("return document.documentElement.scrollWidth <= innerWidth")

    def errors(self):
        """What scripts threw, or the page's policy refused, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]
