"""The self-contained HTML file, and with it the table and the flame graphs."""

import pytest
from selenium.webdriver import ActionChains, Keys

from support import made_profiles
from support.everprof import everprof
from support.made_profiles import SECOND, START_NS
from support.web import HOSTILE

STACKS = {
    "main;serve;Cart::parse@cart.cc:10": 3,
    "main;serve;Cart::parse@cart.cc:12;copy": 2,
    "main;serve;Cart::sum@cart.cc:20": 1,
    "main;walk;walk;walk;copy": 1,
    "main;walk": 2.999,
    "main;rare": 0.001,
}


def html_of(profile):
    everprof("report", profile, "-o", profile.with_suffix(".html"))
    profile.unlink()
    return profile.with_suffix(".html").as_uri()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return html_of(made_profiles.write_cpu(tmp_path_factory.mktemp("shop") / "shop.pb.gz", STACKS))


@pytest.fixture(scope="module")
def timeline(tmp_path_factory):
    """100 samples a second: 4 s in load, then 6 s in solve, of which the last 2 s on another thread."""
    samples = []
    for tick in range(1000):
        labels = {"timestamp": START_NS + tick * SECOND // 100, "thread": "first" if tick < 800 else "second"}
        samples.append(("main;load" if tick < 400 else "main;solve", (1, SECOND // 100), labels))
    return html_of(made_profiles.write(tmp_path_factory.mktemp("timeline") / "run.pb.gz", samples))


def test_the_table_has_self_and_total_and_counts_recursion_once(page, shop):
    page.open(shop)
    table = page.table()
    assert table["Cart::parse"] == ["3.00 s", "30.0%", "5.00 s", "50.0%"]
    assert table["walk"] == ["3.00 s", "30.0%", "4.00 s", "40.0%"]
    assert page.text("#summary strong") == "10.0 s cpu"
    page.click("#table th button", "Total")
    assert list(page.table())[:3] == ["main", "serve", "Cart::parse"]


def test_the_file_makes_no_request_and_may_not(page, shop):
    page.open(shop)
    assert page.script("return performance.getEntriesByType('resource').length") == 0
    assert "default-src 'none'" in page.find("meta[http-equiv]").get_attribute("content")
    assert "connect-src 'none'" in page.find("meta[http-equiv]").get_attribute("content")


def test_grouping_by_class_and_line(page, shop):
    page.open(shop)
    page.choose("#by", "class")
    assert page.table() == {
        "[app]": ["6.00 s", "60.0%", "10.0 s", "100.0%"],
        "Cart": ["4.00 s", "40.0%", "6.00 s", "60.0%"],
    }
    page.choose("#by", "line")
    assert page.table()["Cart::parse cart.cc:12"] == ["0", "0.0%", "2.00 s", "20.0%"]


def test_a_click_zooms_and_selects_in_the_table_and_back_undoes_it(page, shop):
    page.open(shop)
    assert page.hover_frame(2, 0.59)[:3] == ["serve", "Total", "6.00 s · 60.0% ± 1.0"]
    page.click_frame(2, 0.61)
    assert page.text("#table .selected .name") == "walk"
    assert page.hover_frame(3, 0.1)[0] == "walk"
    assert page.hover_frame(3, 0.3) == []
    page.driver.back()
    page.settle()
    assert page.hover_frame(3, 0.1)[0] == "Cart::parse"


def test_the_inverted_graph_starts_at_the_leaves(page, shop):
    page.open(f"{shop}#view=inverted&zoom=copy")
    assert [page.hover_frame(2, across)[0] for across in (0.6, 0.7)] == ["Cart::parse", "walk"]


def test_callers_and_callees_surround_the_selected_function(page, shop):
    page.open(shop)
    page.click("#table td button", "Cart::parse")
    page.click("#views button", "Callers")
    assert page.hover_frame(1, 0.9, "#callers")[0] == "serve"
    assert page.hover_frame(1, 0.3)[0] == "copy"
    page.click_frame(1, 0.3)
    assert page.hover_frame(1, 0.9, "#callers")[:3] == ["walk", "Total", "1.00 s · 10.0% ± 0.6"]


def test_a_double_click_on_a_row_shows_its_callers(page, shop):
    page.open(shop)
    ActionChains(page.driver).double_click(page.find("#table tbody tr")).perform()
    page.settle()
    assert page.hover_frame(0, 0.5, "#callers")[0] == next(iter(page.table()))


def test_what_is_too_narrow_is_announced_and_can_be_found(page, shop):
    page.open(shop)
    assert page.text("#narrow").startswith("1 call too narrow")
    page.press("/", "rare")
    assert page.table() == {"rare": ["1.00 ms", "<0.1%", "1.00 ms", "<0.1%"]}


def test_a_search_dims_the_rest_and_counts_each_stack_once(page, shop):
    page.open(shop)
    parse, walk = page.frame_color(3, 0.4), page.frame_color(2, 0.9)
    page.press("/", "parse|copy")
    assert page.text("#found") == "2 found, in 60.0% of the total"
    assert page.frame_color(3, 0.4) == parse
    assert page.frame_color(2, 0.9) != walk
    page.press("(")
    assert page.text("#found").startswith("0 found")


def test_the_keyboard_moves_zooms_and_resets(page, shop):
    page.open(shop)
    page.press("f", Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.driver.current_url.endswith("#selected=walk&zoom=main&zoom=walk")
    page.press(Keys.ESCAPE, "i")
    assert page.driver.current_url.endswith("#view=inverted")


def test_the_theme_changes_the_graph_too(page, shop):
    page.open(shop)
    light = page.frame_color(1, 0.5)
    page.press("t")
    dark, background = page.frame_color(1, 0.5), page.find("body").value_of_css_property("background-color")
    page.press("t")
    assert sum(dark) < sum(light)
    assert background != page.find("body").value_of_css_property("background-color")


def test_the_heat_map_picks_a_window_and_the_download_is_cut_to_it(page, timeline):
    page.open(timeline)
    page.drag_time(0.31, 0.49)
    assert {name: row[0] for name, row in page.table().items()} == {
        "load": "1.00 s",
        "solve": "1.00 s",
        "main": "0",
    }
    assert sorted(page.download().read_text().splitlines()) == [f"main;load {SECOND}", f"main;solve {SECOND}"]


def test_label_filters_narrow_the_samples(page, timeline):
    page.open(timeline)
    page.press("l", "thread!=first", Keys.ENTER)
    assert page.table()["solve"][:2] == ["2.00 s", "100.0%"]
    page.press("thread=~f.*", Keys.ENTER)
    assert "sample matches" in page.text("#message")
    page.click(".chip", "thread!=")
    assert page.table()["solve"][:2] == ["4.00 s", "50.0%"]


def test_a_new_list_starts_at_its_top(page, tmp_path):
    page.open(html_of(made_profiles.write_cpu(tmp_path / "a.pb.gz", {f"f{n}": n for n in range(1, 300)})))
    page.script("document.querySelector('#table-pane').scrollTop = 500")
    page.press("/", "f")
    assert page.find("#table-pane").get_property("scrollTop") == 0


def test_values_are_rounded_before_their_unit_is_chosen(page, tmp_path):
    samples = [("a", (1, SECOND - 1), {}), ("b", (1, 10 * SECOND - 1), {})]
    page.open(html_of(made_profiles.write(tmp_path / "a.pb.gz", samples)))
    assert [row[0] for row in page.table().values()] == ["10.0 s", "1.00 s"]


def test_calls_too_narrow_to_draw_leave_stripes_and_own_time_a_gap(page, tmp_path):
    stacks = {"main": 5, **{f"main;f{n}": 0.001 for n in range(5000)}}
    page.open(html_of(made_profiles.write_cpu(tmp_path / "a.pb.gz", stacks)))
    pixel = 1 / page.find("#flame canvas").size["width"]
    painted = [any(page.frame_color(2, across + n * pixel)[3] for n in range(3)) for across in (0.2, 0.8)]
    assert painted == [True, False]


def test_stripped_functions_compare_by_address_only_within_one_build(page, tmp_path):
    def side(version, name, program, build_id):
        samples = [(name, (1000, SECOND), {"version": version})]
        path = tmp_path / f"{version}-{build_id}.pb.gz"
        return made_profiles.write(path, samples, program=program, build_id=build_id)

    files = [
        side("1", "libz.so.1.2+0x10", "/libz.so.1.2", "z1"),
        side("2", "libz.so.1.3+0x20", "/libz.so.1.3", "z2"),
        side("1", "app+0x30", "/app", "a"),
        side("2", "app+0x40", "/app", "a"),
    ]
    everprof("report", *files, "-o", tmp_path / "a.html")
    page.open(f"{(tmp_path / 'a.html').as_uri()}#compare=label&baseMatch=version%3D1&normalize=none")
    changes = {name: row[1] for name, row in page.table().items()}
    assert changes == {"libz.so (no symbols)": "0%", "app+0x30": "gone", "app+0x40": "new"}


def test_a_phone_needs_no_sideways_scrolling(page, timeline):
    size = {"width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        page.open(timeline)
        assert page.find("html").get_property("scrollWidth") <= size["width"]
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_long_name_gives_up_its_qualifier_first(page, tmp_path):
    splits = [
        ["example.com/shop/internal/", "cart.(*Cart).Add"],
        ["std::vector<a::b>::", "push_back(a::b const&)"],
        ["a::", "operator/(a::b)"],
        ["com.example.", "Cart.add"],
        ["", "libz.so.1+0x4990"],
    ]
    page.open(html_of(made_profiles.write_cpu(tmp_path / "a.pb.gz", {"".join(parts): 1 for parts in splits})))
    assert sorted(page.rows("#table tbody tr", ".qualifier, .rest")) == sorted(splits)


def test_hostile_names_stay_text(page, tmp_path):
    names = [HOSTILE, "<!--", "__proto__", "a&amp;b", "\u2028\\"]
    samples = [
        ([name], (1, SECOND), {"comm": name, "pid": pid, name: name}) for pid, name in enumerate(names, 1)
    ]
    path = made_profiles.write(tmp_path / "a.pb.gz", samples, program=f"/{HOSTILE}", comments=[HOSTILE])
    page.open(html_of(path))
    assert set(page.table()) == set(names)
    assert [page.hover_frame(depth, 0.1)[0] for depth in (1, 2)] == [HOSTILE, HOSTILE]
    page.click("#services button", HOSTILE[:5])
    assert list(page.table()) == [HOSTILE]
    assert page.script("return document.querySelectorAll('img, script').length") == 3


def test_a_very_deep_stack_can_be_scrolled_to_its_leaf(page, tmp_path):
    page.open(html_of(made_profiles.write_cpu(tmp_path / "a.pb.gz", {"down;" * 5000 + "leaf": 1})))
    page.script("document.querySelector('#flame').scrollTop = 1e9")
    page.settle()
    assert page.hover_frame(page.find("#flame").size["height"] / 20 - 1, 0.5)[0] == "leaf"
