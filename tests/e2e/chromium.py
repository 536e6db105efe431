"""Starts Chromium under Selenium, for the console's tests, picture and benchmark."""

import os
import shutil
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# It is to reach nothing but the daemon, and to spend no time on what no test looks at.
FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
         "disable-component-update", "disable-sync", "no-proxy-server", "disable-dev-shm-usage", "disable-smooth-scrolling",
         "force-prefers-reduced-motion", "window-size=1280,900", "lang=en-US"]

# True once a screen is drawn, and no part of it still waits for an answer.
IS_READY = """return document.querySelector("main > *") !== null &&
                     document.querySelector(".loading, [aria-busy=true]") === null"""


def start_chromium(*flags: str) -> Any:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    for flag in [*FLAGS, *flags, *(["no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    os.environ["no_proxy"] = "localhost,127.0.0.1"
    return webdriver.Chrome(options=options, service=Service("chromedriver"))
