"""Uses the console as a person does: by what it shows, with clicks and keys."""

import time

import pytest
from selenium.common.exceptions import (ElementClickInterceptedException, ElementNotInteractableException,
                                        NoSuchElementException, StaleElementReferenceException)
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from chromium import IS_READY, start_chromium
from harness import PATIENCE

# The page may be drawn again between finding an element and using it.
PASSING = (ElementClickInterceptedException, ElementNotInteractableException, NoSuchElementException,
           StaleElementReferenceException)

# The control with a text or label, in the open dialog or else in a part of the page.
FIND = """
const [name, within, selector] = arguments;
const namesOf = (e) => [e.ariaLabel, e.labels?.[0]?.innerText.split("\\n")[0], e.innerText, e.firstChild?.textContent];
return [...document.querySelectorAll(`${document.querySelector("dialog") ? "dialog" : within} :is(${selector})`)]
  .find((e) => e.checkVisibility() && !e.disabled && namesOf(e).some((text) => text?.trim() === name));
"""


def panel(title):
    return f'section[aria-label="{title}"]'


class Console:
    def __init__(self, driver):
        self.driver = driver
        self.js = driver.execute_script
        self.url = None

    def open(self, daemon, route="", caller=()):
        """Signs in by a link. `caller` is the flags for poolctl."""
        return self.sign_in(daemon.ctl("console", "--print", *caller).out, route)

    def sign_in(self, link, route):
        link = link.strip()
        self.url = link.partition("#")[0]
        self.driver.get(link)
        self.until(lambda: self.count(".top-bar"))
        self.go(route)
        return link

    def go(self, route):
        if route != self.route():
            self.driver.execute_async_script("""addEventListener("hashchange", () => arguments[1](), { once: true });
                                                location.hash = arguments[0]""", f"#/{route}")
        self.ready()

    def ready(self):
        self.until(lambda: self.js(IS_READY))

    def route(self):
        return self.js("return location.hash").removeprefix("#/")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                if value := condition():
                    return value
            except PASSING:
                pass
            assert time.monotonic() < deadline, f"the condition never came true, on this page:\n{self.text()[:4000]}"
            time.sleep(0.05)

    def texts(self, selector):
        """Of each element, with its white space made single."""
        found = self.js("return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)", selector)
        return [" ".join(text.split()) for text in found]

    def text(self, within="body"):
        return " ".join(self.texts(within))

    def count(self, selector):
        return self.js("return document.querySelectorAll(arguments[0]).length", selector)

    def sees(self, *texts, within="body"):
        self.until(lambda: all(map(self.text(within).__contains__, texts)))

    def ids(self, within="main"):
        return [int(text) for text in self.texts(f"{within} td.id")]

    def lists(self, ids, within="main"):
        self.until(lambda: self.ids(within) == list(ids))

    def find(self, name, within="body", selector="a, button, input"):
        return self.js(FIND, name, within, selector)

    def _use(self, name, within, selector, action):
        self.until(lambda: (element := self.find(name, within, selector)) and (action(element) or True))

    def click(self, name, within="body"):
        self._use(name, within, "a, button, [type=checkbox]", lambda element: element.click())

    def fill(self, name, text):
        def enter(element):
            if element.tag_name == "select":
                Select(element).select_by_visible_text(text)
            else:
                element.send_keys(Keys.CONTROL, "a", Keys.NULL, text or Keys.DELETE)

        self._use(name, "body", "input, textarea, select", enter)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def confirm(self, action, *said):
        """Once the dialog says those things, presses its button, and waits for it to close."""
        self.sees(*said, within="dialog")
        self.click(action)
        self.until(lambda: not self.count("dialog"))

    def new_window(self, route):
        """Unlike a tab, it leaves the others in view."""
        self.driver.switch_to.new_window("window")
        self.driver.get(f"{self.url}#/{route}")
        return self.driver.current_window_handle

    def close(self):
        first, *others = self.driver.window_handles
        for handle in others:
            self.driver.switch_to.window(handle)
            self.driver.close()
        self.driver.switch_to.window(first)
        self.driver.get("about:blank")
        if self.url:
            self.driver.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": self.url[:-1], "storageTypes": "all"})
        self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600})


_drivers = []


@pytest.fixture
def console(request):
    """All of a process's tests share one browser. An exception in the page, or a breach of its CSP, fails the test."""
    if not _drivers:
        _drivers.append(start_chromium("host-resolver-rules=MAP *.test 127.0.0.1"))
        request.config.add_cleanup(_drivers[0].quit)
    page = Console(_drivers[0])
    yield page
    page.close()
    assert not [entry for entry in page.driver.get_log("browser") if entry["source"] != "network"]
