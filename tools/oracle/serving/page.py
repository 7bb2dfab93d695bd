"""Uses the page of `runnel serve` in Chromium, as a person would, and saves a picture of it."""

import argparse
import json
import shutil
from pathlib import Path
from unittest import TestCase

from selenium import webdriver
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait
from served import serve, text_models

KEY = "a-key"
# It must stay text.
MARKUP = "<b>trees&amp;"
check = TestCase()


def find(within: webdriver.Chrome | WebElement, selector: str) -> WebElement:
    return within.find_element("css selector", selector)


def use(browser: webdriver.Chrome, url: str) -> None:
    wait = WebDriverWait(browser, 120)
    browser.get(url)
    wait.until(lambda _: "needs its API key" in find(browser, "#notice").text)
    find(browser, "#key").send_keys(KEY)
    sections = wait.until(lambda _: browser.find_elements("css selector", "section"))
    cards = {find(each, ".name").text: each for each in sections}
    check.assertEqual(set(cards), {MARKUP, "keras", "minilm", "smol"})

    def send(card: WebElement) -> tuple[str, str]:
        find(card, ".send").click()
        return wait.until(lambda _: find(card, ".outcome").text), find(card, ".answer").text

    answers = {}
    for name, card in cards.items():
        find(card, "summary").click()
        outcome, answers[name] = send(card)
        check.assertRegex(outcome, "^200", answers[name])
        wait.until(lambda _, card=card: "Requests\n1\n" in find(card, ".figures").text)
    check.assertIn("outputs", json.loads(answers["keras"]))
    check.assertEqual(len(json.loads(answers["minilm"])["data"][0]["embedding"]), 384)
    check.assertIn("river", answers["smol"].lower())
    check.assertIn("[?, 384]", find(cards["minilm"], ".signatures").text)

    find(cards["keras"], ".body").clear()
    find(cards["keras"], ".body").send_keys('{"inputs": {"<i>x</i>": 1}}')
    outcome, answer = send(cards["keras"])
    check.assertRegex(outcome, "^400")
    check.assertIn("no input '<i>x</i>'", answer)
    wait.until(lambda _: "Errors\n1\n" in find(cards["keras"], ".figures").text)

    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    check.assertTrue(all(each["name"].startswith(url) for each in loaded))
    check.assertEqual([e for e in browser.get_log("browser") if e["source"] != "network"], [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", default="bazel-bin/cli/runnel")
    parser.add_argument("--picture", required=True, help="a .png file to write")
    args = parser.parse_args()
    models = text_models() | {
        "keras": Path("cc/models/testdata/keras_export"),
        MARKUP: Path("trees/import/testdata/lightgbm_pandas.txt"),
    }
    options = webdriver.ChromeOptions()
    # Chromium's sandbox does not start as root, as in a container.
    for flag in ["--headless", "--no-sandbox", "--window-size=1100,2700"]:
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with (
        serve(args.runnel, f"--api-key={KEY}", "--weights=int8", **models) as server,
        webdriver.Chrome(options, service) as browser,
    ):
        use(browser, f"http://{server.http}/")
        browser.save_screenshot(args.picture)
    print("PASSED")


if __name__ == "__main__":
    main()
