"""The page in Chromium. Loading Plotly takes a second, so tests share a page where they can."""

import re

import numpy as np
import pandas as pd
import pytest
from browser import DESKTOP, PHONE, wait_until_rendered
from page_fixtures import (
    CLASS_COUNT,
    LENGTH,
    MASS,
    SITE,
    SITES,
    UNLABELED_COUNT,
    build_identifiers,
    build_mappings,
    build_table,
    render_test_page,
)

import gpumap

FRAME = build_table(300)
SMALL_MAPPING, MAPPING = build_mappings(FRAME)
EMBEDDING = MAPPING.transform(FRAME)
MAP = "#map-figure .plot"
DISABLE_WEBGL = """{
  const getContext = HTMLCanvasElement.prototype.getContext;
  HTMLCanvasElement.prototype.getContext = function (type, options) {
    return type.includes("webgl") ? null : getContext.call(this, type, options);
  };
}"""
# The text of each number or plot that is split over lines, or that leaves its container.
FIND_CUT_CONTENT = """() => [...document.querySelectorAll(".number, mn, .main-svg, td")]
  .filter((element) => {
    const boxes = element.getClientRects();
    const container = element.closest("#formulas, .scrollable, .plot, #front, body");
    return boxes.length > 1 || boxes[0]?.right > container.getBoundingClientRect().right + 1;
  }).map((element) => element.textContent)"""


@pytest.fixture(scope="module")
def desktop_page(open_page):
    return open_page(render_test_page(FRAME), DESKTOP)


@pytest.fixture
def page(desktop_page):
    desktop_page.evaluate("""setState({ selection: null, colorIndex: 1, sizeIndex: 1 })""")
    desktop_page.dispatch_event("#pan", "click")
    desktop_page.dispatch_event("#reset", "click")
    desktop_page.evaluate("scrollTo(0, 0)")
    return wait_until_rendered(desktop_page)


def get_ranges(page):
    """Return the ranges that Plotly draws, with one row for each axis."""
    script = "(plot) => ['xaxis', 'yaxis'].map((axis) => plot._fullLayout[axis].range)"
    return np.array(wait_until_rendered(page).eval_on_selector(MAP, script))


def get_pixels(page, point):
    box, ranges = page.locator(f"{MAP} .nsewdrag").bounding_box(), get_ranges(page)
    x, y = (np.asarray(point) - ranges[:, 0]) / np.ptp(ranges, axis=1)
    return box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"]


def get_traces(page):
    script = """(plot) => plot.data.filter(({ x }) => x.length).map(({ type, x, y, marker }) =>
      ({ type, x: [...x], y: [...y], style: `${marker.color} ${marker.symbol}` }))"""
    return wait_until_rendered(page).eval_on_selector(MAP, script)


def check_drawn_points(page, expected):
    drawn = np.hstack([[trace["x"], trace["y"]] for trace in get_traces(page)])
    np.testing.assert_allclose(np.sort(drawn), np.sort(expected.T), rtol=1e-6)


def read_table(page, class_name):
    script = "(rows) => rows.slice(1).map((row) => [...row.cells].map((cell) => cell.textContent))"
    rows = wait_until_rendered(page).eval_on_selector_all(f"table.{class_name} tr", script)
    return {name: cells for name, *cells in rows}


def check_shifts(page, expected):
    shown = {name.split(" = ")[0]: cells for name, cells in read_table(page, "shifts").items()}
    assert set(shown) == set(expected["feature"])
    shifts = np.array([shown[name] for name in expected["feature"]], float)
    np.testing.assert_allclose(shifts, expected[["dim1", "dim2"]], atol=0.07)


def download_file(page, selector):
    with page.expect_download() as download:
        page.click(selector)
    return download.value.path()


def test_opens_on_the_map_with_axes_of_equal_scale_and_the_rules(page):
    check_drawn_points(page, EMBEDDING)
    assert page.locator(f"{MAP} :is(.xtitle, .ytitle)").all_text_contents() == ["dim1", "dim2"]
    origin, unit = (np.array(get_pixels(page, point)) for point in ([0, 0], [1, -1]))
    assert unit[0] - origin[0] == pytest.approx(unit[1] - origin[1], rel=1e-3)
    rules = MAPPING.explain_groups(FRAME)["rule"].tolist()
    assert len(rules) == 3
    assert page.locator(".group .rule").all_text_contents() == rules
    annotations = page.locator(".annotation-text").all_text_contents()
    assert annotations == [f"Group {index}{rule}" for index, rule in enumerate(rules)]
    assert page.title() == "Map of <t>.csv"
    assert page.locator("img, #legend .name *, #color option *").count() == 0


def test_each_class_has_its_own_style_and_can_be_isolated(page):
    assert len({trace["style"] for trace in get_traces(page)}) == CLASS_COUNT + 1
    entries = page.locator("#legend button")
    assert entries.all_text_contents()[-2:] == ["<i>39 (7)", f"missing ({UNLABELED_COUNT})"]
    entries.nth(39).click()
    _, selected = get_traces(page)
    assert sorted(selected["x"]) == sorted(EMBEDDING[39:-UNLABELED_COUNT:CLASS_COUNT, 0])


def test_a_continuous_legend_counts_outliers_and_missing_values(page):
    page.select_option("#color", label="age")
    entries = wait_until_rendered(page).locator("#legend > :not(b)").all_text_contents()
    assert entries == ["1879", "outliers above 79 (2)", "missing (3)"]


def test_a_clicked_row_is_explained_as_by_the_library(page):
    page.mouse.click(*get_pixels(page, EMBEDDING[5]))
    expected = MAPPING.explain_row(FRAME.iloc[5])
    check_shifts(page, expected.contributions)
    assert page.inner_text("#panel h2") == "Row 5: @bird<5>"
    assert f"dim1 = {expected.coordinates[0]:.4g}," in page.inner_text(".position")
    conditions = page.locator(".conditions code").all_text_contents()
    assert conditions == [condition.text for condition in expected.conditions] != []


def test_a_lasso_is_explained_as_by_the_library_and_downloaded(page):
    page.click("#lasso")
    corners = [get_pixels(page, point) for point in ([-3, 2], [8, 2], [8, 6], [-3, 6])]
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=2)
    page.mouse.up()
    selection = pd.read_csv(download_file(page, "#download-selection"), index_col="row")
    mask = FRAME.index.isin(selection.index)
    is_inside = (FRAME[SITE] == SITES[0]) & (EMBEDDING[:, 1] > 2)
    assert (mask == is_inside)[abs(EMBEDDING[:, 1] - 2) > 0.1].all()
    assert list(selection) == [
        "dim1",
        "dim2",
        "group",
        "id",
        "kind",
        LENGTH,
        f"'{MASS}",
        SITE,
        "age",
    ]
    assert selection["id"].tolist() == [f"'@bird<{index}>" for index in selection.index]
    np.testing.assert_allclose(selection[["dim1", "dim2"]], EMBEDDING[mask], rtol=1e-14)
    np.testing.assert_allclose(selection[f"'{MASS}"], FRAME[MASS][mask], rtol=1e-14)

    rule = page.text_content(".rule-box .rule")
    assert FRAME.query(rule).index.tolist() == selection.index.tolist()
    assert MAPPING.explain_groups(FRAME, mask)["rule"][0].count(" and ") == rule.count(" and ")
    assert page.inner_text(".accuracy") == "True of all these rows and no others."
    expected = MAPPING.compare_groups(FRAME, mask)
    check_shifts(page, expected)
    medians = expected.set_index("feature").loc[MASS, ["first", "second"]]
    assert read_table(page, "differences")[MASS][:2] == [f"{median:.0f}" for median in medians]


def test_rules_of_inexact_selections_reach_the_library_f1(page):
    script = """(numbers) => {
      const rows = selectRows(allRows, (row) => numbers.includes(rowNumbers[row]));
      const rowSets = [rows, findOtherRows(rows)];
      return findRule(rowSets, rankColumns(rowSets));
    }"""
    for mask in (
        FRAME[MASS] + 60 * FRAME[LENGTH] > 6800,
        np.hypot(FRAME[MASS] / 30 - 133, FRAME["age"] - 50) < 20,
        pd.Series(np.random.default_rng(0).random(len(FRAME)) < 0.3),
    ):
        rule = page.evaluate(script, np.flatnonzero(mask).tolist())
        expected = MAPPING.explain_groups(FRAME, mask).iloc[0]
        assert bool(rule["conditions"]) == (not expected["note"])
        if rule["conditions"]:
            hits = mask[FRAME.query(" and ".join(rule["conditions"])).index]
            scores = [rule["precision"], rule["recall"]]
            assert scores == pytest.approx([hits.mean(), hits.sum() / mask.sum()])
            expected_scores = expected[["precision", "recall"]]
            assert 2 / sum(1 / np.array(scores)) > 2 / sum(1 / expected_scores) - 0.03


def test_groups_search_and_the_view_work_by_keyboard(page):
    page.focus(".group")
    page.keyboard.press("Enter")
    wait_until_rendered(page).select_option("#compared-group", "1")
    islands = MAPPING.find_islands(FRAME)
    check_shifts(page, MAPPING.compare_groups(FRAME, islands == 0, islands == 1))
    for query, mask in {
        "BIRD<29": pd.Series(build_identifiers(len(FRAME))).str.contains("<29"),
        f"{MASS} > 4500 and age < 50": (FRAME[MASS] > 4500) & (FRAME["age"] < 50),
        SITES[1]: FRAME[SITE] == SITES[1],
    }.items():
        page.fill("#search", query)
        page.keyboard.press("Enter")
        summary = wait_until_rendered(page).inner_text(".selection-summary")
        assert summary.startswith(f"{mask.sum()} rows")
    assert set(pd.read_csv(download_file(page, "#download-selection"))[SITE]) == {f"'{SITES[1]}"}

    ranges = get_ranges(page)
    page.focus(MAP)
    for key in ("Escape", "+", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    zoomed = get_ranges(page)
    assert np.ptp(ranges, axis=1) / np.ptp(zoomed, axis=1) == pytest.approx([1.5, 1.5])
    assert zoomed[0].mean() > ranges[0].mean()
    is_in_view = ((zoomed[:, 0] < EMBEDDING) & (zoomed[:, 1] > EMBEDDING)).all(axis=1)
    assert page.inner_text(".selection-summary") == f"{is_in_view.sum()} rows"
    assert f"{(~is_in_view).sum()} outside the view" in page.inner_text("#map .row-count")


def test_a_term_links_to_its_definition(page):
    for mode, selector in (("text", "span.term"), ("typeset", "msub.term")):
        page.click(f"#show-{mode}")
        page.locator(f"#formulas {selector}").last.click()
        assert page.get_attribute("#formulas .target", "data-name") == "term1"


def test_printing_fits_the_paper(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    cut_content, width = (
        page.evaluate(FIND_CUT_CONTENT),
        page.locator("body").bounding_box()["width"],
    )
    script = """(elements) => elements.filter((each) => each.scrollHeight > each.clientHeight + 1)
      .map((each) => each.id)"""
    scrolled = page.eval_on_selector_all("#panel, #legend, #formulas, .scrollable", script)
    page.emulate_media(media="screen")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert (cut_content, scrolled) == ([], [])
    assert width < (210 - 2 * 12) / 25.4 * 96


def test_a_size_redraws_the_map_is_downloaded_and_survives_going_back(page):
    page.locator("#front .point").first.click(force=True)
    page.wait_for_selector("#size-notice")
    check_drawn_points(page, SMALL_MAPPING.transform(FRAME))
    assert gpumap.load(download_file(page, "#download-mapping")) == SMALL_MAPPING
    page.click("#show-text")
    assert page.inner_text("#formulas").split() == str(SMALL_MAPPING).split()
    page.select_option("#color", label=SITE)
    page.goto("about:blank")
    page.go_back()
    check_drawn_points(page, SMALL_MAPPING.transform(FRAME))
    assert (page.input_value("#size"), page.inner_text("#size-output")) == ("0", "2 nodes")
    assert page.inner_text("#color option:checked") == page.inner_text("#legend b") == SITE
    assert len(get_traces(page)) == len(SITES)


def test_a_phone_shows_whole_numbers_and_takes_taps_pans_and_pinches(open_page):
    page = open_page(render_test_page(FRAME), PHONE)
    assert "19.36" in page.inner_text("#formulas")
    page.touchscreen.tap(*get_pixels(page, EMBEDDING[5]))
    assert wait_until_rendered(page).inner_text("#panel h2") == "Row 5: @bird<5>"
    assert page.evaluate(FIND_CUT_CONTENT) == []
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    session = page.context.new_cdp_session(page)

    def drag_fingers(*frames):
        for index, positions in enumerate([*frames, []]):
            event_type = "touchEnd" if not positions else "touchMove" if index else "touchStart"
            points = [{"x": x, "y": y, "id": finger} for finger, x in enumerate(positions)]
            session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
            wait_until_rendered(page)
        return get_ranges(page)

    ranges, (_, y) = get_ranges(page), get_pixels(page, [0, 0])
    panned = drag_fingers([150], [180], [200])
    assert panned[0, 0] < ranges[0, 0]
    assert np.ptp(panned, axis=1) == pytest.approx(np.ptp(ranges, axis=1))
    pinched = drag_fingers([160], [160, 220], [145, 235], [130, 250])
    assert np.ptp(panned, axis=1) / np.ptp(pinched, axis=1) == pytest.approx([2, 2], rel=0.02)
    page.close()


def test_three_axes_are_shown_in_pairs_and_in_depth(open_page):
    frame = build_table(1600)
    page = open_page(render_test_page(frame, 3), {"viewport": {"width": 1000, "height": 1600}})
    page.select_option("#y-axis", label="dim3")
    check_drawn_points(page, build_mappings(frame, 3)[1].transform(frame)[:, [0, 2]])
    titles = page.locator(".pair :is(.xtitle, .ytitle)").all_text_contents()
    assert titles == ["dim1", "dim2", "dim3", "dim2"]
    if page.evaluate("hasWebGL"):
        assert get_traces(page)[0]["type"] == "scattergl"
        page.select_option("#z-axis", label="dim2")
        assert get_traces(page)[0]["type"] == "scatter3d"
    page.close()


def test_one_axis_is_drawn_without_webgl_and_all_rows_are_found(open_page):
    # Thousands of SVG points take seconds to draw, so the page's limits are lowered.
    html, count = re.subn(
        r"(MAX_(SVG|FALLBACK)_ROWS) = \d+", r"\1 = 200", render_test_page(FRAME, 1)
    )
    assert count == 2
    page = open_page(html, DESKTOP, DISABLE_WEBGL)
    assert page.locator(f"{MAP} .point").count() == 200
    assert page.inner_text("#map .row-count").startswith("A random 200 of 300 rows")
    assert page.locator(f"{MAP} .ytick text").count() == 0
    page.focus(MAP)
    page.keyboard.press("Enter")
    assert wait_until_rendered(page).inner_text(".selection-summary") == "300 rows"
    page.close()
