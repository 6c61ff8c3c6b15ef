import base64
import os
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import normcli
from normcli.options.methods import METHODS
from tests.helpers import positive_frame, run

SCRIPT = "<script>document.title='x'</script>"


@pytest.fixture
def pages():
    frame = positive_frame(500).rename({"skewed": SCRIPT})
    run("fit", "-o", "s.json", stdin=frame.write_csv())
    assert run("show", "s.json", "--html", "show.html").stderr == ""
    shifted = frame.with_columns(pl.col("counts") + 5).drop("bell").write_csv()
    run("check", "-s", "s.json", "--html", "check.html", stdin=shifted, code=3)
    return Path("show.html").absolute(), Path("check.html").absolute()


def test_the_page_is_self_contained_and_escaped(pages):
    for page in pages:
        text = page.read_text()
        assert "&lt;script&gt;" in text and "<script" not in text and "://" not in text


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.slow
def test_in_a_browser(pages, width):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "CI must have a browser"
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, requests = (
            browser.new_page(viewport={"width": width, "height": 800}, offline=True),
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        for path, worst in zip(pages, [SCRIPT, "counts"]):
            page.goto(path.as_uri())
            assert "report" in page.title()
            assert page.locator("tbody a").first.inner_text() == worst
            assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 0).length") == 9
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        flag = page.get_by_text("--allow-missing", exact=True)
        for narrower in range(width, width - 100, -10):
            page.set_viewport_size({"width": narrower, "height": 800})
            assert flag.bounding_box()["height"] < 25  # one line
        assert all(url.startswith(("file:", "data:")) for url in requests)
        browser.close()


def test_every_method_and_odd_column_has_its_pictures():
    x = positive_frame()["skewed"]
    odd = {"constant": x * 0, "huge": x * 1e200, "offset": x * 1e-3 + 1e9, "two": (x > 3) * 1.0}
    frame = pl.DataFrame({**dict.fromkeys(METHODS, x), **odd, "empty": x * np.nan})
    stats = normcli.fit(
        frame, method={method: method for method in METHODS}, gamma=-1.0, squash="hard-sigmoid"
    )
    assert stats.to_html().count("<img") == 3 * (frame.width - 1)


def outlines(page):
    """The filled shapes of each picture."""
    pictures = (base64.b64decode(data).decode() for data in re.findall('base64,([^"]+)', page))
    return [re.findall(r'<path d="([^"]+)"[^>]*opacity', picture) for picture in pictures]


@pytest.mark.parametrize("method", ["standard", "minmax", "robust"])
@pytest.mark.parametrize("name", ["counts", "skewed"])
def test_a_linear_method_shows_the_same_bars_before_and_after(name, method):
    frame = positive_frame().select(name)
    stats = normcli.fit(frame, method=method)
    for page, shapes in [(stats.to_html(), 1), (stats.check(frame[:50] + 2).to_html(), 2)]:
        before, after, _ = outlines(page)
        assert before == after and len(before) == shapes


def test_the_page_says_what_was_left_alone():
    page = normcli.fit(positive_frame().with_row_index("user_id")).to_html()
    assert "Left alone as an id: user_id" in page
