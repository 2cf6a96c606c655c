"""Drives the web page in headless Chromium."""

import contextlib
import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.everprof import wait_until

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1440,1000",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
ROW_HEIGHT = 20
CHART_LEFT, CHART_RIGHT = 66, 10


@contextlib.contextmanager
def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS:
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield Page(driver, downloads)


class Page:
    """Each action returns once the page has caught up with it."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def settle(self):
        wait_until(lambda: self.script("return document.body.ariaBusy === 'false'"))
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def rows(self, selector, cells):
        """The texts of the `cells` in each element that the selector finds."""
        return self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.querySelectorAll(arguments[1])].map((cell) => cell.textContent))",
            selector,
            cells,
        )

    def table(self):
        """By name, from the top: self, its share, total and its share."""
        return {row[-1]: row[:-1] for row in self.rows("#table tbody tr", ".value, .share, .name")}

    def click(self, selector, text=""):
        """Clicks the first match whose text starts so."""
        matches = self.driver.find_elements(By.CSS_SELECTOR, selector)
        next(match for match in matches if match.get_property("textContent").strip().startswith(text)).click()
        self.settle()

    def choose(self, select, value):
        self.click(f'{select} option[value="{value}"]')

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def _move(self, actions, selector, x, y):
        box = self.find(selector).rect
        actions.w3c_actions.pointer_action.move_to_location(round(box["x"] + x), round(box["y"] + y))
        actions.w3c_actions.key_action.pause()
        return actions

    def hover_frame(self, depth, across, graph="#flame"):
        """Points at a row, a fraction of the way across, and returns the tooltip's lines."""
        size = self.find(f"{graph} canvas").size
        y = (depth + 0.5) * ROW_HEIGHT
        y = size["height"] - y if graph == "#callers" else y
        self._move(ActionChains(self.driver, 0), graph, size["width"] * across, y).perform()
        return self.text("#tooltip").splitlines()

    def click_frame(self, depth, across, graph="#flame"):
        self.hover_frame(depth, across, graph)
        ActionChains(self.driver).click().perform()
        self.settle()

    def frame_color(self, depth, across):
        return self.script(
            "const canvas = document.querySelector('#flame canvas');"
            "const x = canvas.width * arguments[0];"
            "return [...canvas.getContext('2d').getImageData(x, arguments[1], 1, 1).data]",
            across,
            depth * ROW_HEIGHT + 2,
        )

    def drag_time(self, start, end):
        """From the bottom of the chart at one fraction of its width to the top at another."""
        size = self.find("#chart").size
        start, end = (CHART_LEFT + (size["width"] - CHART_LEFT - CHART_RIGHT) * at for at in (start, end))
        actions = self._move(
            ActionChains(self.driver, 0), "#chart", start, size["height"] - 2
        ).click_and_hold()
        self._move(actions, "#chart", end, 2).release().perform()
        self.settle()

    def download(self):
        for old in self.downloads.iterdir():
            old.unlink()
        self.find("#download").click()
        return wait_until(lambda: [*self.downloads.glob("profile*.gz"), *self.downloads.glob("*.folded")])[0]

    def errors(self):
        """What the console has had since the last call, but for answers with an error status."""
        messages = [
            entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"
        ]
        return [message for message in messages if "the server responded with a status of 4" not in message]
