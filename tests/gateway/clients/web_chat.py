"""Uses the web chat at ADDRESS with TOKEN in Chromium, and leaves screenshots in $SCREENSHOTS."""

import os
import shutil
import sys
from typing import Literal

from playwright.sync_api import Locator, Page, expect, sync_playwright

PATIENCE_MS = 60_000
SCHEMES: list[Literal["light", "dark"]] = ["light", "dark"]

address, token = sys.argv[1:]
expect.set_options(timeout=PATIENCE_MS)


def say(page: Page, text: str) -> None:
    expect(page.get_by_role("status")).to_have_text("")
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def press_by_keyboard(page: Page, button: Locator) -> None:
    expect(button).to_be_visible()
    for _ in range(20):
        page.keyboard.press("Shift+Tab")
        if button.evaluate("button => button === document.activeElement"):
            return page.keyboard.press("Enter")
    raise AssertionError(f"the keyboard cannot reach {button}")


def photograph(page: Page, name: str) -> None:
    for device, width, height in [("phone", 360, 740), ("desktop", 1200, 800)]:
        page.set_viewport_size({"width": width, "height": height})
        colours = set()
        for scheme in SCHEMES:
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            page.screenshot(path=f"{os.environ['SCREENSHOTS']}/chat-{name}-{device}-{scheme}.png")
        assert len(colours) == len(SCHEMES)
        overflow = "[...document.querySelectorAll('html, #scroller')].some(it => it.scrollWidth > it.clientWidth)"
        assert not page.evaluate(overflow), f"{name} is too wide for a {device}"


def sign_in(page: Page) -> None:
    page.goto(f"http://{address}/")
    page.get_by_label("token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token was refused.")).to_be_visible()
    page.get_by_label("token").fill(token)
    page.keyboard.press("Enter")


def read_markdown(page: Page, log: Locator) -> None:
    say(page, "Tell me of <i>fruit</i>")
    expect(log).to_contain_text("<script>window.ran = 1</script>")
    expect(log.get_by_text("Tell me of <i>fruit</i>")).to_have_count(1)
    expect(log.get_by_role("heading")).to_have_text(["Three fruits"])
    expect(log.get_by_role("cell", name="two months")).to_be_visible()
    expect(log.get_by_role("link")).to_have_text(["the guide", "a picture"])
    expect(log.locator("img, script, i")).to_have_count(0)
    assert page.evaluate("window.ran") is None
    expect(page.locator("#cost")).to_have_text("110 tokens · $0.0011")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(1)
    photograph(page, "markdown")


def answer_calls(page: Page, log: Locator) -> None:
    say(page, "Swap the pears")
    press_by_keyboard(page, page.get_by_role("button", name="Approve"))
    expect(log.locator(".diff .added")).to_have_text("+quinces")
    expect(log.locator("details").first).to_contain_text("<b>apples</b>")
    expect(log.get_by_text("The list now has")).to_have_count(1)
    say(page, "Now delete it")
    expect(page.get_by_role("button", name="Deny")).to_be_visible()
    page.reload()
    expect(page.get_by_role("button", name="Deny")).to_be_visible()
    photograph(page, "calls")
    press_by_keyboard(page, page.get_by_role("button", name="Deny"))
    expect(log).to_contain_text("I have left it.")
    expect(page.get_by_role("button", name="Deny")).to_have_count(0)


def be_reminded(page: Page, log: Locator) -> None:
    say(page, "Remind me")
    expect(log.get_by_text("Scheduled: tea")).to_have_count(1)
    page.reload()
    expect(log.get_by_text("Scheduled: tea")).to_have_count(1)
    expect(log.locator(".reply", has_text="Tea time.")).to_have_count(2)


def stop_and_switch(page: Page, log: Locator) -> None:
    say(page, "Something slow")
    expect(log.locator(".user:not(.waiting)").last).to_have_text("Something slow")
    page.get_by_role("button", name="Stop").click()
    expect(log.get_by_text("stopped")).to_have_count(1)
    page.set_viewport_size({"width": 360, "height": 740})
    page.get_by_role("button", name="Sessions").click()
    page.get_by_role("button", name="New chat").click()
    expect(log).to_have_text("")
    say(page, "/help")
    expect(log).to_contain_text("/model")
    expect(log.locator(".user:not(.waiting)")).to_have_text(["/help"])
    page.get_by_role("button", name="Sessions").click()
    page.get_by_role("link", name="Something slow").click()
    expect(log).to_contain_text("Three fruits")
    page.get_by_label("Message", exact=True).fill("/new")
    page.get_by_role("button", name="Send").click()
    expect(log).to_have_text("")


with sync_playwright() as playwright:
    chromium = shutil.which("chromium")
    assert chromium, "install chromium"
    browser = playwright.chromium.launch(executable_path=chromium)
    page = browser.new_page()
    errors: list[str] = []
    page.on("pageerror", lambda error: errors.append(error.message))
    sign_in(page)
    for step in [read_markdown, answer_calls, be_reminded, stop_and_switch]:
        step(page, page.get_by_role("log"))

    by_link = browser.new_page()
    by_link.goto(f"http://{address}/#token={token}")
    expect(by_link.get_by_role("link", name="Something slow")).to_be_visible()
    assert token not in by_link.url
    assert not errors, errors
