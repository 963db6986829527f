"""`fedbench report`'s page in Chromium, which is given no network."""

import io
import shutil

import pytest
from PIL import Image
from program import fedbench
from reports import ODD_NAME, SUITES


@pytest.fixture
def browser(monkeypatch):
    webdriver = pytest.importorskip("selenium.webdriver")
    driver = shutil.which("chromedriver") or pytest.skip("there is no chromedriver")
    for bus in ("SESSION", "SYSTEM"):
        monkeypatch.setenv(f"DBUS_{bus}_BUS_ADDRESS", "disabled:")
    options = webdriver.ChromeOptions()
    # Chromium's sandbox does not start as root.
    for flag in ("--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options) as one:
        yield one


def test_a_page_of_all_suites_shows_every_figure_and_name(browser, request, tmp_path):
    files = [request.getfixturevalue(suite).file for suite in [*SUITES, "experiment"]]
    files[0] = shutil.copy(files[0], tmp_path / f"{ODD_NAME}.h5")
    page = tmp_path / "page.html"
    fedbench("report", *files, "--out", page)
    browser.set_window_size(1100, 900)
    browser.get(page.as_uri())

    # A blocked or missing resource would be logged.
    assert browser.get_log("browser") == []
    images = browser.find_elements("css selector", "figure img")
    assert len(images) > 20
    assert all(image.get_property("naturalWidth") > 0 for image in images)
    roc = browser.find_element("css selector", "[id='1-ensemble-roc'] img")
    assert (0x00, 0x72, 0xB2) in Image.open(io.BytesIO(roc.screenshot_as_png)).convert(
        "RGB"
    ).getdata()

    browser.find_element("link text", f"1: {ODD_NAME}.h5").click()
    assert (
        abs(
            browser.execute_script(
                "return document.querySelector(':target').getBoundingClientRect().top"
            )
        )
        < 2
    )
    assert browser.find_elements("css selector", "b") == []
    settings = browser.find_element("css selector", "details:has(pre)")
    assert "clients = 2" not in settings.text
    settings.find_element("tag name", "summary").click()
    assert "clients = 2" in settings.text

    browser.set_window_size(500, 900)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
