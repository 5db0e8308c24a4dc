"""The page's sections for ranks and benchmarks, in a real browser."""

from pathlib import Path

import pytest
import test_html
from slowed_job import import_job
from test_html import CHART, HOSTILE
from test_import_benchmarks import OSU, busy, hpl_log, imported, power

browser, show = test_html.browser, test_html.show
pytestmark = pytest.mark.heavy

HEAT_MAP = CHART.format("#heat-map")
# How far down the plot each line of pixels is that is clearly red, half way across.
RED_LINES = f"""() => {{
    const {{canvas, chartArea: {{left, top, width, height}}}} = {HEAT_MAP};
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const {{data}} = copy.getImageData(left + width / 2, top, 1, height);
    return [...Array(data.length / 4).keys()]
        .filter(y => data[4 * y] > data[4 * y + 2] + 150).map(y => y / height);
}}"""


def point_into_heat_map(page, down):
    area = page.evaluate(f"{HEAT_MAP}.chartArea")
    position = {"x": area["left"] + 2, "y": area["top"] + down * area["height"]}
    page.hover("#heat-map canvas", position=position)
    return page.inner_text("#heat-map .readout")


def test_the_charts_of_ranks_have_the_recorded_values(show):
    import_job(slow=[2], phase=HOSTILE, host="<img>")
    page = show()
    assert page.locator("img").count() == 0
    assert HOSTILE in page.inner_text("#overview .remarks")
    red = page.evaluate(RED_LINES)
    assert (min(red), max(red)) == pytest.approx((0.5, 0.75), abs=0.03)
    assert point_into_heat_map(page, 0.6) == "Rank 2 on <img>0, step 5: 1.50 times its peers' time"
    bars = page.evaluate(f"{CHART.format('#rank-times')}.data.datasets.map(d => d.data)")
    assert bars == [[4, 4, 6, 4], [2, 2, 0, 2], pytest.approx([0.4] * 4)]
    assert "all_reduce\t180\t172 MiB\t100 MB/s" in page.inner_text("#communication")


def test_one_slow_rank_of_1024_stands_out_on_a_phone(show):
    import_job(ranks=1024, slow=[777], steps=16)
    page = show(viewport={"width": 360, "height": 740}, color_scheme="dark")
    assert Path("report.html").stat().st_size < 1_000_000
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    red = page.evaluate(RED_LINES)
    assert 3 <= len(red) <= 5
    assert point_into_heat_map(page, red[2]).startswith("Rank 777 on node12, step 5: 1.50")
    assert "777" in page.evaluate(f"{HEAT_MAP}.scales.y.ticks.map(tick => tick.label)")
    page.select_option("#rank-range", label="768 to 831, with a culprit")
    assert min(page.evaluate(RED_LINES)) == pytest.approx(9 / 64, abs=0.01)


def test_runs_of_an_osu_test_share_logarithmic_axes(show):
    imported(OSU + OSU.replace("1    1.50", "0    1.00\n1    1.25"))
    page = show()
    chart = CHART.format("#benchmark-0")
    points = page.evaluate(f"{chart}.data.datasets.map(d => d.data.flatMap(p => [p.x, p.y]))")
    assert points == [[1, 1.5e-6, 2, 1.75e-6], [1, 1.25e-6, 2, 1.75e-6]]
    assert page.evaluate(f"Object.values({chart}.scales).map(s => s.type)") == ["logarithmic"] * 2


def test_hpl_comes_first_with_the_power_of_its_solve(show):
    (result,) = imported(hpl_log(), {"cpu_power": power(busy)})["benchmarks"]
    page = show()
    assert page.locator("section").nth(1).get_attribute("id") == "benchmark-0"
    assert "Gflops per watt\n0.800" in page.inner_text("#benchmark-0")
    bars = page.evaluate(f"{CHART.format('#benchmark-0')}.data.datasets[0].data")
    assert [count or 0 for count in bars] == result["power_histogram"]["counts"]
