"""The page over a store: services, time, snapshots and comparisons."""

import pytest
from selenium.webdriver import Keys

from support import pprof
from support.everprof import wait_until
from support.web import HOSTILE, SECOND, make_history, moment, serving


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving("--store", make_history(tmp_path_factory.mktemp("history"))) as client:
        yield client.url


def services(page):
    return page.rows("#services button", ":scope > span")


def test_services_are_ranked_by_cores_and_open_to_their_instances(page, url):
    page.open(url)
    assert services(page) == [["Everything", "0.71"], ["shop", "0.50"], ["db", "0.20"], [HOSTILE, "0.008"]]
    page.click("#services button", "shop")
    assert services(page)[2:4] == [["shop 12v2", "0.30"], ["shop 11v1", "0.20"]]
    assert page.text("#summary strong") == "60.0 s cpu"
    page.click("#services button", "shop 11")
    assert page.text("#summary strong") == "24.0 s cpu"


def test_each_service_is_a_root_of_the_flame_graph_and_of_the_download(page, url):
    page.open(url)
    assert [page.hover_frame(1, across)[0] for across in (0.5, 0.9)] == ["shop", "db"]
    assert "shop" not in page.table()
    assert pprof.read(page.download()).total(lambda sample: sample.labels["service_name"] == "db") == 2400


def test_a_search_finds_a_pod(page, url):
    page.open(url)
    page.press("s", "RIGHT")
    assert [name for name, _ in services(page)] == ["db", "db-rightpod"]
    page.click("#services .instance")
    assert page.table()["scan"][0] == "12.0 s"


def test_dragging_picks_a_window_whose_snapshots_can_be_shown_and_downloaded(page, url):
    page.open(f"{url}#service=shop")
    page.drag_time(4.5 / 12, 6.5 / 12)
    assert page.table()["Cart::parse"][0] == "8.00 s"
    assert [row[1] for row in page.rows("#snapshots button", ":scope > span")] == ["", "0.40", "0.40", "0.60"]
    saved = page.download()
    assert saved.name == f"profiler_shop_CPU_{moment(40)}_{moment(70)}_west.pb.gz".replace(":", "_")
    assert pprof.read(saved).total(column=1) == 14 * SECOND

    page.click("#snapshots button:last-child")
    assert page.table()["Cart::parse"][0] == "4.00 s"
    assert pprof.read(page.download()).total(column=1) == 6 * SECOND


def test_the_keyboard_picks_a_window(page, url):
    page.open(f"{url}#service=shop")
    page.press("w", Keys.LEFT)
    assert page.text("#summary strong") == "6.00 s cpu"
    page.press(*[Keys.LEFT] * 6)
    assert page.text("#summary strong") == "4.00 s cpu"


def test_windows_of_unequal_length_compare_by_rate(page, url):
    page.open(f"{url}#service=shop")
    page.choose("#compare", "window")
    page.drag_time(10.5 / 12, 11.5 / 12)
    assert page.table()["Cart::parse"][:2] == ["+4.00 s", "+100%"]
    assert page.table()["Cart::sum"][:2] == ["0", "0%"]
    assert "scaled ×0.333 to the same duration" in page.text("#summary")
    red, _, blue, _ = page.frame_color(3, 0.5)
    assert red > blue + 50
    page.choose("#normalize", "none")
    assert page.table()["Cart::sum"][:2] == ["−4.00 s", "−67%"]


def test_versions_compare(page, url):
    page.open(f"{url}#service=shop")
    page.choose("#compare", "label")
    page.choose("#base-match", "version=v1")
    assert page.text("#summary strong") == "+50% cpu"
    assert page.hover_frame(3, 0.3)[:7] == [
        "Cart::parse",
        "Before",
        "12.0 s",
        "After",
        "24.0 s",
        "Change",
        "+100%",
    ]


def test_the_type_and_the_sample_type_can_be_chosen(page, url):
    page.open(url)
    page.choose("#type", "wall")
    assert page.table()["wait_for_client"][0] == "9.00 s"
    page.choose("#sample-type", "samples")
    assert page.table()["wait_for_client"][0] == "900"


def test_the_address_holds_the_whole_view(page, url):
    page.open(url)
    page.click("#services button", "shop")
    page.drag_time(0.3, 0.8)
    page.press("l", "version=v2", Keys.ENTER, Keys.ESCAPE)
    page.choose("#by", "line")
    page.click("#views button", "Inverted")
    page.click_frame(1, 0.1)
    page.press("/", "cart")
    before = page.text("main"), page.text("aside"), page.hover_frame(1, 0.9)
    page.open(page.driver.current_url)
    assert (page.text("main"), page.text("aside"), page.hover_frame(1, 0.9)) == before


def test_suggestions_and_hostile_labels_stay_text(page, url):
    page.open(url)
    page.click("#services button", HOSTILE[:5])
    page.press("l")
    offered = wait_until(lambda: page.script("return [...suggestions.options].map(({value}) => value)"))
    assert f"version={HOSTILE}" in offered
    assert HOSTILE in page.text("#series")
    assert page.script("return document.querySelectorAll('img, script').length") == 3


@pytest.mark.parametrize(
    ("fragment", "cause"),
    [
        ("match=comm%3Dabsent", "profile matches"),
        ("match=comm%3D~(", "regular expression"),
        ("snapshot=999", "999"),
    ],
)
def test_a_selection_that_fails_says_why(page, url, fragment, cause):
    page.open(f"{url}#{fragment}")
    assert cause in page.text("#message")
    assert page.find("#filter").is_displayed()
