"""Headless Chromium on a service's console. The benchmark uses it too."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from ..server.launch import PATIENCE_S

CHROMIUM = shutil.which("chromium")
MARKUP = "<img src=x onerror=alert(1)>"
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def launched():
    expect.set_options(timeout=PATIENCE_S * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE) as browser,
    ):
        yield browser


@contextmanager
def console(browser, service, view="live", refusals=()):
    """Fails on any error or warning of the page but the HTTP statuses in `refusals`, and on other hosts."""
    faults = []

    def note(message):
        expected = any(f"{refusal}" in message.text for refusal in refusals)
        if message.type in ("error", "warning") and not (expected and "Failed to load" in message.text):
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda sent: service.url in sent.url or faults.append(sent.url))
        page.goto(f"{service.url}/#{view}")
        try:
            yield page
        finally:
            assert not faults, faults


def on_screen(canvas, size_wh, px):
    """Where a picture that is fitted into `canvas` shows this point."""
    box = canvas.bounding_box()
    scale = min(box["width"] / size_wh[0], box["height"] / size_wh[1])
    return (
        box["x"] + box["width"] / 2 + (px[0] - size_wh[0] / 2) * scale,
        box["y"] + box["height"] / 2 + (px[1] - size_wh[1] / 2) * scale,
    )


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()
