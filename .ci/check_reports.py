"""Opens the job reports in a folder with headless Chromium, and saves a screenshot beside each."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# What each page must show as text.
EXPECTED = {"spilling": "Spill files", "skewed": "hot key", "failed": 'name "</script><b>x"', "long": "of 1000 stages"}


def faults(browser: Browser, report: Path, expected: str) -> list[str]:
    found: list[str] = []
    page = browser.new_page(viewport={"width": 1000, "height": 700})
    page.on("console", lambda message: found.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: found.append(f"error: {error}"))
    page.on("request", lambda request: None if request.url == report.as_uri() else found.append(request.url))
    page.goto(report.as_uri(), wait_until="networkidle")
    page.screenshot(path=report.with_suffix(".png"), full_page=True)
    if expected not in (page.text_content("body") or ""):
        found.append(f"it does not show {expected!r}")
    if page.locator("script, img, svg b").count():
        found.append("text has become markup")
    return [f"{report.name}: {fault}" for fault in found]


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        found = [fault for name, text in EXPECTED.items() for fault in faults(browser, folder / f"{name}.html", text)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
