"""The study's page in Chromium, with the committed results of table3_light."""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest
from browser import DESKTOP, PHONE
from builders import build_record
from matplotlib.figure import Figure

from gpumap.harness.config.registry import load_default_report
from gpumap.harness.storage.store import Store
from gpumap.reporting import report
from gpumap.reporting.figures.drawing import RenderedFigure
from gpumap.reporting.page.rendering import render_page
from gpumap.reporting.runs import ReportRuns

RESULTS = Path(__file__).parents[2] / "results/table3_light"
A4_TEXT_WIDTH = 700  # pixels
FIND_OVERFLOW = """() => [...document.querySelectorAll("table, p, h1, h2, img")]
  .filter((each) => each.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
  .map((each) => each.tagName)"""


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    directory = tmp_path_factory.mktemp("store")
    (directory / "records").symlink_to(RESULTS / "records")
    shutil.copy(RESULTS / "study.json", directory)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "draw_figures", lambda *_: [])
        report.write_report(Store(directory))
    return (directory / "report.html").read_text("utf-8")


def find_cell(page, row, column):
    table = page.locator("table").first
    index = table.locator("thead th").all_text_contents().index(column)
    return table.locator(f"tr:has(th span:text-is('{row}')) > :nth-child({index + 1}) button")


def read_details(page):
    terms, values = (page.locator(f"#details {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(terms, values, strict=True))


def read_visible_rows(page, index=0):
    rows = page.locator("table").nth(index).locator("tr:visible").all_inner_texts()
    return [row.split() for row in rows]


def test_a_cell_shows_its_statistics_on_demand(open_page, html):
    page = open_page(html, DESKTOP)
    assert page.locator("#details").is_hidden()
    find_cell(page, "UCOST2", "Iono.").press("Enter")
    cells = pd.read_csv(RESULTS / "table.csv").set_index(["dataset", "method", "dim"])
    expected, details = cells.loc["ionosphere", "ucost", 2], read_details(page)
    assert page.inner_text("#details h3") == "UCOST2, Iono."
    assert details["Seeds"] == "30"
    assert details["Standard deviation"] == f"{expected['std']:.3g}"
    assert details["p-value"].startswith(f"{expected['p_value']:.2g} ")
    assert details["Effect size (Cliff's δ)"] == f"{expected['effect_size']:+.2f}"
    assert details["The mark differs"] == "ours none, printed +"
    page.keyboard.press("Escape")
    assert page.locator("#details").is_hidden()


def test_the_cells_that_disagree_with_the_paper_are_marked(open_page, html):
    page = open_page(html, DESKTOP)
    expected = [
        *(("UCOST1", "Iono."), ("NRMSE1", "Iono."), ("UCOST2", "Iono.")),
        *(("NRMSE2", "Wine"), ("UCOST5", "Wine"), ("UCOST10", "Move.")),
    ]
    assert all("mark-differs" in find_cell(page, *each).get_attribute("class") for each in expected)
    assert page.locator("td .mark-differs").count() == 2 * 6  # in the comparison too
    assert "value-differs" in find_cell(page, "UMAP1", "Iono.").get_attribute("class")
    assert "differs" not in find_cell(page, "UMAP1", "Derm.").get_attribute("class")


def test_filters_select_rows_and_columns_and_downloads_stay_whole(open_page, html):
    page = open_page(html, DESKTOP)
    for name in ("Wine", "MNIST", "UMAP", "10"):
        page.get_by_role("checkbox", name=name, exact=True).check()
    assert read_visible_rows(page) == [["Method", "MNIST", "Wine"], ["UMAP10", "0.987", "0.963"]]
    assert [row[0] for row in read_visible_rows(page, 2)] == ["Method", "UMAP", "Data", "Friedman"]
    assert len(read_visible_rows(page, 3)) == 1 + 2  # the pairs with UMAP
    for name, file in (("CSV", "table.csv"), ("LaTeX", "table.tex")):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).first.click()
        content = download.value.path().read_text("utf-8")
        assert len(content) > 2000
        assert (RESULTS / file).read_text("utf-8").startswith(content)
    page.get_by_role("button", name="Clear filters").click()
    assert [len(row) for row in read_visible_rows(page)] == [10] * 16


def test_on_a_phone_only_the_tables_scroll(open_page, html):
    page = open_page(html, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    (cell := find_cell(page, "UMAP10", "Wine")).tap()
    assert read_details(page)["Seeds"] == "30"
    assert 0 <= page.locator("th span:text-is('UMAP10')").first.bounding_box()["x"] < 20
    panel, box = page.locator("#details").bounding_box(), cell.bounding_box()
    assert 0 <= panel["x"] < panel["x"] + panel["width"] <= 360
    assert not panel["y"] - box["height"] < box["y"] < panel["y"] + panel["height"]


def test_on_a_phone_a_narrow_figure_fits_and_a_wide_one_scrolls(open_page):
    figures = []
    for inches in (6, 10):
        Figure((inches, 1)).savefig(stream := io.BytesIO(), dpi=130)
        figures.append(RenderedFigure("Title", "", stream.getvalue(), ""))
    page = open_page(render_page(ReportRuns([], load_default_report()), [], figures), PHONE)
    assert [each.bounding_box()["width"] for each in page.locator("img").all()] == [336, 640]


def test_in_print_nothing_is_cut_off(open_page, html):
    page = open_page(html, {"viewport": {"width": A4_TEXT_WIDTH, "height": 900}})
    page.emulate_media(media="print")
    assert page.evaluate(FIND_OVERFLOW) == []
    assert page.locator("input:visible, a:visible").count() == 0


def test_users_text_stays_text_and_a_wide_table_shrinks_in_print(open_page, store):
    title = "\"'></script><img src=x onerror=alert(1)>{{1}}"
    for index in range(20):
        data = {"title": f"Data{index}" if index else title}
        store.save_record(build_record("a", 0, 0.5, dataset=f"d{index}", data=data))
    report.write_report(store)
    page = open_page((store.directory / "report.html").read_text("utf-8"), DESKTOP)
    find_cell(page, "A2", title).click()
    assert page.inner_text("#details h3") == f"A2, {title}"
    assert page.locator("img").count() == 0
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 900})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(FIND_OVERFLOW) == []
