"""The Calibrate view, on a service with a token."""

import numpy as np
import pytest
from playwright.sync_api import expect

from microdet.simulation.microscope import SIZE_WH

from ..server.launch import paired, serving, until
from .browsing import console, on_screen
from .conftest import SLOW

TOKEN = "a-long/secret+&=1"


@pytest.fixture(scope="module")
def guarded():
    with serving("--camera", "sim", "--uncalibrated", token=TOKEN, sim=SLOW) as service:
        yield service


def sign_in(page, token):
    page.fill("#token", token)
    page.press("#token", "Enter")


def test_a_wrong_token_is_asked_for_again_and_the_right_one_outlasts_a_reload(browser, guarded):
    with console(browser, guarded, refusals=[401]) as page:
        sign_in(page, "wrong")
        expect(page.locator("#gate-fault")).to_be_visible()
        expect(page.locator("#picture")).to_be_hidden()
        sign_in(page, TOKEN)
        expect(page.locator("#tally")).to_contain_text("pickable")
        page.reload()
        expect(page.locator("#tally")).to_contain_text("pickable")


def test_only_the_consoles_own_files_are_open(guarded):
    def get(path):
        return guarded.http.get(path, headers={"Authorization": ""})

    assert "script-src 'self';" in get("/").headers["content-security-policy"]
    paths = "/console/main.js", "/console/..%2Fsettings.py", "/v1/preview", "/v1/sim/sorting"
    assert [get(path).status_code for path in paths] == [200, 404, 401, 401]


def test_the_guides_lead_from_pixels_to_the_manipulators_microns(browser, guarded):
    with console(browser, guarded, "calibrate") as page:
        sign_in(page, TOKEN)
        expect(page.locator("#alarms")).to_contain_text("Not calibrated")
        page.click("#show-dots")
        expect(page.locator("#show-dots")).to_have_attribute("aria-pressed", "true")
        page.click("#measure-target")
        expect(page.locator("#fit-facts")).to_contain_text("µm/px")
        assert guarded.request("GET", "/v1/status")["calibration"] is None
        page.click("#save-level")
        expect(page.locator("#levels tbody tr").first).to_contain_text("dots")
        expect(page.locator("#levels tbody tr").last).to_contain_text("no level")
        page.click("#check-level")
        expect(page.locator("#fit-note")).to_contain_text("calibration holds")

        page.click("#hand-eye-guide summary")
        page.click("#lay-points")
        expect(page.locator("#lay-points")).not_to_have_attribute("aria-busy", "true")
        laid = len(guarded.request("GET", "/v1/calibration/hand-eye/points"))
        guarded.sim("scatter", count=8)
        true, part, _ = paired(guarded.parts(settle=True, pickable=True), guarded.truth())[0]

        def chosen():
            page.mouse.click(*on_screen(page.locator("#picture"), SIZE_WH, true["px"]))
            return f"part {part.id}" in page.inner_text("#add-point")

        until(chosen)
        page.fill("#point-x", str(true["x_um"]))
        page.fill("#point-y", str(true["y_um"]))
        page.click("#add-point")
        expect(page.locator("#point-tally")).to_have_text(f"{laid + 1} points")
        page.click("#fit-hand-eye")
        expect(page.locator("#hand-eye-facts")).to_contain_text("mirrored")
        expect(page.locator("#lamps")).to_contain_text("Manipulator")
        expect(page.locator("#alarms")).to_be_empty()

        guarded.sim("scatter", count=30)
        page.click("#align-guide summary")
        page.click("#take-reference")
        expect(page.locator("#align")).to_be_enabled()
        page.select_option("#zoom", "2x")
        until(lambda: guarded.request("GET", "/v1/status")["zoom"] == "2x")
        guarded.request("POST", "/v1/calibration/scale", {"um_per_px": 4})
        expect(page.locator("#levels")).to_contain_text("not aligned")
        page.click("#align")
        expect(page.locator("#levels")).not_to_contain_text("not aligned")
    guarded.set_zoom("1x")
    guarded.sim("scatter", count=8, seed=1)
    assert np.median([error_um for *_, error_um in paired(guarded.parts(settle=True), guarded.truth())]) < 10
    with console(browser, guarded, "calibrate", refusals=[404]) as page:
        sign_in(page, TOKEN)
        page.on("dialog", lambda dialog: dialog.accept())
        page.click("#discard-calibration")
        expect(page.locator("#alarms")).to_contain_text("Not calibrated")


def test_a_draft_is_refused_once_another_or_a_new_calibration_is_made(guarded):
    guarded.sim("target", pitch_um=800)
    shown = {"target": "dots", "pitch_um": 800}
    older, newer = (guarded.request("POST", "/v1/calibration/drafts", shown)["id"] for _ in range(2))
    assert guarded.http.post(f"/v1/calibration/drafts/{older}/save").status_code == 422
    guarded.request("POST", "/v1/calibration/scale", {"um_per_px": 8})
    assert guarded.http.post(f"/v1/calibration/drafts/{newer}/save").status_code == 422
