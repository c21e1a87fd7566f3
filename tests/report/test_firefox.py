"""The main loop in Firefox, which Playwright cannot drive as Debian builds it."""

import shlex
import shutil
import socket

import pytest

import nonself
from nonself.cli import main
from nonself.report import write_report

marionette = pytest.importorskip("marionette_driver")


@pytest.fixture
def firefox(tmp_path):
    if (program := shutil.which("firefox-esr") or shutil.which("firefox")) is None:
        pytest.skip("Firefox is not installed")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    browser = marionette.marionette.Marionette(
        port=port, bin=program, headless=True, prefs=prefs, gecko_log=str(tmp_path / "gecko.log")
    )
    browser.start_session()
    yield browser
    browser.quit(in_app=False)
    browser.cleanup()


@pytest.mark.thorough
def test_filter_label_reload_download_and_teach(firefox, detector, new_rows, tmp_path, monkeypatch):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def wait_for(condition):
        marionette.Wait(firefox, timeout=20).until(lambda _: condition())

    enter = marionette.keys.Keys.ENTER
    monkeypatch.chdir(tmp_path)
    detector.save("model.nonself")
    write_report(detector, new_rows, "report.html", model_file="model.nonself")
    firefox.navigate((tmp_path / "report.html").as_uri())
    find(".search").send_keys("flow < 40 and row > 320")
    assert find(".count").text.startswith("20 of ")
    find(".matches input").send_keys("leak" + enter)
    find("[data-pattern='1'] input").send_keys("seep" + enter)
    assert "Kept 20 earlier labels" in find(".said").text
    find(".undo").click()
    find(".alarms .place").click()
    assert find(".pressed input").get_property("value") == "leak"
    firefox.refresh()
    assert find(".search").get_property("value") == "flow < 40 and row > 320"
    assert find(".tally").text == "20 rows labelled."

    find(".download").click()
    command = shlex.split(find(".teach code").text)
    labels = tmp_path / command[3]
    wait_for(lambda: labels.exists() and labels.read_bytes().count(b"\n") == 21)
    assert main(command[1:]) == 0
    assert nonself.load("model.nonself").taught_ == {"leak": 20, "overheating": 8}
