"""Chromium, through Playwright. A test module that uses it launches it once."""

import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --enable-unsafe-swiftshader"
)
DESKTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def open_page(tmp_path_factory):
    """Open HTML as a file; at the end, check that no page had an error or made a request."""
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    problems = []

    def open_html(html, device, init_script=""):
        path = tmp_path_factory.mktemp("page") / "report.html"
        path.write_text(html, "utf-8")
        page = browser.new_page(**device)
        page.add_init_script(init_script)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("request", lambda r: r.url.startswith(("file", "blob")) or problems.append(r.url))
        page.goto(path.as_uri())
        return wait_until_rendered(page)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS.split())
        yield open_html
        browser.close()
    assert problems == []


def wait_until_rendered(page):
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    page.wait_for_selector("body:not([aria-busy=true])", timeout=90_000)
    return page
