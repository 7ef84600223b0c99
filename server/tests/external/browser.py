"""Headless Chromium, with the few gestures that the console's tests need."""

import base64
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

PATIENCE_SECONDS = 60
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1280,900",
    # It has no network but loopback.
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
DROP = """
const files = new DataTransfer();
const bytes = Uint8Array.from(atob(arguments[1]), (character) => character.charCodeAt(0));
files.items.add(new File([bytes], arguments[0]));
document.body.dispatchEvent(new DragEvent("drop", { dataTransfer: files, bubbles: true }));
"""


class Browser:
    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in [*FLAGS, f"--user-data-dir={profile}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        self.driver = webdriver.Chrome(
            options, webdriver.ChromeService(shutil.which("chromedriver"))
        )

    def until(self, check):
        wait = WebDriverWait(self.driver, PATIENCE_SECONDS, 0.05, [StaleElementReferenceException])
        try:
            return wait.until(lambda _: check())
        except Exception as error:
            raise AssertionError(f"The page says:\n{self.text()}\n{self.errors()}") from error

    def text(self):
        return self.driver.execute_script("return document.body.innerText")

    def sees(self, *texts):
        self.until(lambda: all(text in self.text() for text in texts))

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def click(self, name, within="body"):
        def attempt():
            named = [it for it in self.all(f"{within} :is(a, button)") if it.text == name]
            return named and named[0].is_enabled() and not named[0].click()

        self.until(attempt)

    def type(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(text)

    def confirm(self):
        self.until(lambda: self.driver.switch_to.alert).accept()

    def drop(self, name, contents):
        self.driver.execute_script(DROP, name, base64.b64encode(contents).decode())

    def sign_in(self, url, user="root", password=""):
        self.driver.get(url)
        self.type("[name=user]", user)
        self.type("[name=password]", password)
        self.click("Sign in")

    def errors(self):
        """What scripts threw, and what the page's policy refused."""
        return [it["message"] for it in self.driver.get_log("browser") if it["source"] != "network"]

    def shoot(self, name):
        if directory := os.environ.get("WHARF_SHOTS"):
            self.driver.save_screenshot(Path(directory) / f"{name}.png")
