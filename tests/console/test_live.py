"""The Live view, and the preview behind it."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from microdet.result import Result
from microdet.simulation.microscope import SIZE_WH

from ..server.launch import PATIENCE_S, serving, until
from .browsing import MARKUP, console, drag, on_screen

DROP = """([name, base64]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def reading(output):
    text = until(output.inner_text)
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", text.replace("\N{MINUS SIGN}", "-"))]


def drop(page, name, data):
    page.evaluate(DROP, [name, base64.b64encode(data).decode()])


def test_a_preview_is_of_the_frame_that_its_result_was_measured_on(sim):
    sim.sim("scatter", count=3)
    sim.parts(settle=True)
    sim.sim("stage", position_um=(2500, 0), duration_s=4)
    offsets_px = []
    while len(offsets_px) < 4:
        preview = sim.request("GET", "/v1/preview")
        if not (preview["result"] and (parts := Result(**preview["result"]).parts)):
            continue
        x, y = parts[0].px.x, parts[0].px.y
        again = sim.detect(base64.b64decode(preview["picture"]["jpeg"]))
        offsets_px.append(min(np.hypot(part.px.x - x, part.px.y - y) for part in again.parts))
    # One frame later, the parts lie 15 px further on.
    assert np.median(offsets_px) < 4


def test_the_picture_is_measured_and_linked_to_the_table(browser, sim):
    sim.sim("stage", position_um=(0, 0))
    sim.sim("scatter", count=8)
    first, second, *_ = sorted(sim.parts(settle=True).parts, key=lambda part: -part.score)
    near, far = sim.truth()[0], sim.truth()[-1]
    with console(browser, sim) as page:
        picture, cursor, chosen = page.locator("#picture"), page.locator("#cursor"), page.locator("#part")
        page.locator("#parts tbody tr").filter(has=page.get_by_text(str(second.id), exact=True)).click()
        expect(chosen).to_contain_text(f"Part {second.id}")

        def choose_first():
            page.mouse.click(*on_screen(picture, SIZE_WH, (first.px.x, first.px.y)))
            return page.locator("#parts [aria-current=true] td").all_inner_texts()[:1] == [str(first.id)]

        until(choose_first)

        # A screen pixel is 13 µm, and the camera is turned and mirrored.
        page.mouse.move(*on_screen(picture, SIZE_WH, far["px"]))
        assert reading(cursor) == pytest.approx([far["x_um"], far["y_um"]], abs=25)
        page.mouse.wheel(0, -100)
        page.mouse.move(*on_screen(picture, SIZE_WH, far["px"]))
        assert reading(cursor) == pytest.approx([far["x_um"], far["y_um"]], abs=25)
        page.click("#fit")
        page.click("#ruler")
        drag(page, on_screen(picture, SIZE_WH, near["px"]), on_screen(picture, SIZE_WH, far["px"]))
        apart_um = np.hypot(near["x_um"] - far["x_um"], near["y_um"] - far["y_um"])
        assert reading(cursor)[0] == pytest.approx(apart_um, abs=40)

        page.fill("#gain_db", "1.5")
        page.press("#gain_db", "Enter")
        until(lambda: sim.request("GET", "/v1/camera")["gain_db"] == 1.5)
        page.click("[aria-label='Look right']")
        until(lambda: sim.truth()[0]["px"] == pytest.approx([near["px"][0] - 256, near["px"][1]], abs=3))
        sim.sim("stage", position_um=(0, 0))
        page.select_option("#zoom", "4x")
        expect(page.locator("#scale")).to_have_text("2.00 µm/px")
        sim.set_zoom("1x")
        expect(page.locator("#zoom")).to_have_value("1x")


def test_a_part_that_cannot_be_picked_says_why(browser, sim):
    sim.sim("scatter", count=60, fields=1.5)
    with console(browser, sim) as page:
        expect(page.locator("#parts")).to_contain_text("cut by edge")


def test_a_dropped_tiff_is_searched_and_its_name_stays_text(browser, sim):
    sim.sim("scatter", count=3)
    Image.open(io.BytesIO(sim.request("GET", "/v1/frame"))).save(tiff := io.BytesIO(), "TIFF")
    found = sim.detect(tiff.getvalue()).parts
    sim.sim("scatter", count=0)
    with console(browser, sim, refusals=[422]) as page:
        expect(page.locator("#tally")).to_contain_text("pickable")
        drop(page, "notes.png", b"no picture")
        expect(page.locator("#toast")).to_contain_text("notes.png: not a PNG")
        drop(page, f"{MARKUP}.tif", tiff.getvalue())
        expect(page.locator("#held-name")).to_have_text(f"{MARKUP}.tif")
        expect(page.locator("#parts tbody tr")).to_have_count(len(found))
        expect(page.locator("#x-title")).to_have_text("x, px")
        page.select_option("#file-scale", "1x")
        expect(page.locator("#x-title")).to_have_text("x, µm")
        page.click("#resume")
        expect(page.locator("#rate")).to_contain_text("/s")


def test_the_api_docs_need_no_other_host(browser, sim):
    with browser.new_context() as context:
        context.route(lambda url: not url.startswith(sim.url), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{sim.url}/docs", timeout=PATIENCE_S * 1000)
        expect(page.locator("#swagger-ui")).to_contain_text("/v1/parts")


def test_the_example_controller_sorts_the_tray(browser, sim):
    with console(browser, sim) as page:
        page.fill("#count", "5")
        sim.sim("scatter", count=0)
        page.click("#scatter")
        until(lambda: len(sim.truth()) == 5)
        sim.sim("scatter", count=8)  # The button's own tray is random.
        page.click("#sort")
        expect(page.locator("#sorting")).to_contain_text(re.compile(r"Sorted \d"))
        sim.request("DELETE", "/v1/sim/sorting")
        expect(page.locator("#sort")).to_have_text("Sort the tray")
    state, truth = sim.request("GET", "/v1/sim/sorting"), sim.request("GET", "/v1/sim/truth")
    in_rows = [part for part in truth["parts"] if part["y_um"] - truth["stage_um"][1] > 8000]
    assert (len(in_rows), state["error"]) == (sum(state["sorted"].values()), None)


def test_a_stale_picture_a_lost_camera_and_a_lost_service_cannot_be_overlooked(browser, replay):
    replay.show(np.full((240, 320, 3), 150, np.uint8))
    with (
        serving("--camera", "genicam", "--cti", replay.cti) as service,
        console(browser, service, refusals=[503, "net::ERR_"]) as page,
    ):
        veil, alarms = page.locator("#veil"), page.locator("#alarms")
        expect(page.locator("#tally")).to_contain_text("pickable")
        expect(alarms).to_contain_text("Not calibrated")
        expect(page.locator("#simulator")).to_be_hidden()
        service.request("PATCH", "/v1/camera", {"trigger": "hardware"})
        expect(veil).to_contain_text("Stale picture")
        expect(page.locator("#tally")).to_have_text("no result")
        replay.set(unplugged=1)
        expect(veil).to_have_text("No camera")
        expect(alarms).to_contain_text("The camera is lost")
        page.click("nav >> text=Review")
        expect(page.get_by_text("Teaching needs a workspace")).to_be_visible()
        service.process.terminate()
        expect(alarms).to_contain_text("does not answer")
