"""The Review and Models views."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from microdet.inference.manifest import model_folder
from microdet.simulation.microscope import SIZE_WH
from microdet.workspace.comparison import Contender, Row, Scores, Trial, judge
from microdet.workspace.jobs import COMPARISON_FILE, REPORT_FILE, Job, Jobs, Recipe

from ..server.launch import until
from .browsing import MARKUP, console, drag, on_screen

LABEL = {"label": "resistor", "x": 400, "y": 300, "length": 200, "width": 100, "angle_deg": 0}


def stored(sim, number):
    return sim.request("GET", f"/v1/captures/{number}")


def queue(sim):
    return [one["id"] for one in sim.request("GET", "/v1/captures?reviewed=false")["captures"]]


def capture(sim, seed, labels=None, reviewed=False):
    sim.sim("scatter", count=6, seed=seed)
    taken = sim.request("POST", "/v1/captures")
    correction = {"labels": labels or taken["labels"], "reviewed": reviewed}
    return sim.request("PUT", f"/v1/captures/{taken['id']}/labels", correction)["id"]


def saved(page, sim, number):
    expect(page.locator("#saving")).to_have_text("All edits saved")
    return stored(sim, number)["labels"]


def expect_open(page, number):
    expect(page.locator("#capture-name")).to_have_text(f"Image {number}")


@pytest.fixture
def empty(sim):
    for one in sim.request("GET", "/v1/captures")["captures"]:
        sim.request("DELETE", f"/v1/captures/{one['id']}")


def test_a_correct_image_takes_one_key_and_undo_takes_that_back(browser, sim, empty):
    capture(sim, 1)
    with console(browser, sim) as page:
        sim.sim("scatter", count=6, seed=2)
        page.click("#capture")
        expect(page.locator("#toast")).to_contain_text("Kept as image")
        first, second = queue(sim)
        assert stored(sim, first)["certainty"] <= stored(sim, second)["certainty"]
        page.click("nav >> text=Review")
        expect_open(page, first)
        page.keyboard.press("Enter")
        expect_open(page, second)
        assert saved(page, sim, first) == stored(sim, first)["proposals"]
        assert queue(sim) == [second]
        page.keyboard.press("Control+z")
        expect_open(page, first)
        until(lambda: queue(sim) == [first, second])


def test_labels_are_corrected_by_mouse_and_keyboard(browser, sim, empty):
    number = capture(sim, 3, [LABEL])
    with console(browser, sim, "review") as page:
        expect_open(page, number)

        def at(*px):
            return on_screen(page.locator("#sheet"), SIZE_WH, px)

        def pose(index=0):
            label = saved(page, sim, number)[index]
            return [label[name] for name in ("x", "y", "length", "width", "angle_deg")]

        drag(page, at(400, 300), at(600, 500))
        assert pose() == pytest.approx([600, 500, 200, 100, 0], abs=3)
        drag(page, at(700, 550), at(740, 570))
        assert pose() == pytest.approx([620, 510, 240, 120, 0], abs=3)
        end = at(740, 510)
        drag(page, (end[0] + 22, end[1]), at(820, 710))
        assert (before := pose()) == pytest.approx([620, 510, 240, 120, 45], abs=3)
        for key in ("Shift+ArrowRight", "ArrowUp", "q", "w", "z", "z", "3", "f", "c"):
            page.keyboard.press(key)
        assert pose() == pytest.approx([a + b for a, b in zip(before, [10, -1, 1, -2, -1], strict=True)])
        label = stored(sim, number)["labels"][0]
        assert (label["label"], label["face"], label["cathode_deg"]) == (
            "led",
            "up",
            pytest.approx(pose()[4]),
        )

        page.click("#draw")
        drag(page, at(200, 700), at(200, 900))
        assert pose(1) == pytest.approx([200, 800, 200, 100, 90], abs=3)
        page.fill("#new-class", MARKUP)
        page.press("#new-class", "Enter")
        expect(page.locator("#classes [aria-pressed=true]")).to_contain_text(MARKUP)
        for key in ("a", "n", "Delete"):
            page.keyboard.press(key)
        assert [one["label"] for one in saved(page, sim, number)] == [MARKUP, MARKUP]
        for key in ("Control+z", "Control+z", "Control+z", "Control+y"):
            page.keyboard.press(key)
        assert [one["label"] for one in saved(page, sim, number)] == ["led", MARKUP]
        assert queue(sim) == [number]
        page.on("dialog", lambda dialog: dialog.accept())
        page.click("#delete-capture")
        expect(page.locator("#no-captures")).to_be_visible()


@pytest.mark.parametrize("arrives", [False, True])
def test_no_edit_is_lost_on_leaving_the_page_without_an_answer(browser, sim, empty, arrives):
    number = capture(sim, 4, [LABEL])

    def lose(route):
        if arrives:
            route.fetch()
        route.abort()

    with console(browser, sim, "review", refusals=["net::ERR_"]) as page:
        expect_open(page, number)
        page.route("**/labels", lose)
        for key in ("n", "ArrowRight"):
            page.keyboard.press(key)
        expect(page.locator("#saving")).to_contain_text("not saved yet")
        page.keyboard.press("ArrowRight")
        page.goto("about:blank")
        page.unroute_all(behavior="ignoreErrors")
        page.goto(f"{sim.url}/#review")
        expect_open(page, number)
        assert saved(page, sim, number)[0]["x"] == LABEL["x"] + 2


def test_another_persons_edit_is_not_written_over_unasked(browser, sim, empty):
    number = capture(sim, 5, [LABEL])
    with console(browser, sim, "review", refusals=[409]) as page:
        expect_open(page, number)
        sim.request("PUT", f"/v1/captures/{number}/labels", {"labels": [], "reviewed": False})
        for key in ("n", "ArrowRight"):
            page.keyboard.press(key)
        expect(page.locator("#conflict")).to_be_visible()
        assert stored(sim, number)["labels"] == []
        page.click("#keep-mine")
        assert saved(page, sim, number)[0]["x"] == LABEL["x"] + 1


def test_an_edit_of_an_image_that_has_gone_is_not_lost_in_silence(browser, sim, empty):
    number = capture(sim, 5, [LABEL])
    with console(browser, sim, "review", refusals=[404]) as page:
        expect_open(page, number)
        sim.request("DELETE", f"/v1/captures/{number}")
        for key in ("n", "ArrowRight"):
            page.keyboard.press(key)
        expect(page.locator("#toast")).to_contain_text("cannot be saved")


def test_retraining_starts_shows_its_curves_and_is_cancelled(browser, sim, empty):
    with console(browser, sim, "models", refusals=[409]) as page:
        page.click("#start-job")
        expect(page.locator("#toast")).to_contain_text("needs reviewed images")
        for seed in (6, 7):
            capture(sim, seed, [LABEL | {"label": MARKUP}], reviewed=True)
        expect(page.locator("#data-classes")).to_contain_text(f"2 {MARKUP}")
        page.fill("#budget", "200")
        page.select_option("#budget-unit", "steps")
        page.click("#start-job")
        try:
            page.locator("#curves figure").first.wait_for(timeout=600_000)
        finally:
            page.click("#cancel-job")
        expect(page.locator("#job-state")).to_have_text("cancelled")
        expect(page.locator("#resume-job")).to_be_visible()


def finish_job(workspace, ap50):
    """A copy of the serving model as a job's outcome: a few steps of real training could go either way."""
    jobs = Jobs(workspace)
    folder = jobs.folder(number := max(jobs.numbers(), default=0) + 1)
    shutil.copytree(model_folder("compact"), folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"name": folder.name}))
    old, new = (
        Contender(name=name, sha256=manifest["sha256"], score_threshold=0.5, classes=[MARKUP])
        for name in ("compact", folder.name)
    )
    before, after = (Scores(ap50=n, ap=n, precision=n, recall=n, f1=n, curve=[1, n, 0]) for n in (0.8, ap50))
    rows = [
        Row(group=group, name=MARKUP, labels=9, serving=before, candidate=after) for group in ("all", "class")
    ]
    trial = Trial(name="held-out", images=2, rows=rows, classes=[MARKUP], confusion=[[9, 0], [0, 0]])
    comparison = judge(old, new, [trial], may_forget=False)
    (folder / COMPARISON_FILE).write_text(comparison.model_dump_json())
    (folder / REPORT_FILE).write_text("<h1>Report</h1>")
    job = Job(id=number, name=folder.name, recipe=Recipe(), start="compact", images={}, created_at=0)
    jobs.save(job.model_copy(update={"state": "done", "no_worse": comparison.no_worse}))
    return folder.name


def test_only_a_model_that_is_no_worse_is_promoted_and_it_is_rolled_back(browser, sim):
    better, _ = finish_job(sim.workspace, 0.9), finish_job(sim.workspace, 0.5)
    with console(browser, sim, "models") as page:
        expect(page.locator(".verdict")).to_contain_text(f'class "{MARKUP}"')
        expect(page.locator("#promote")).to_be_disabled()
        page.click(f"#jobs >> text={better}")
        expect(page.locator("#comparison tbody tr").last).to_contain_text(f"{MARKUP}980.0 → 90.0")
        with page.expect_download() as download:
            page.click("#report")
        assert download.value.path().read_text() == "<h1>Report</h1>"
        page.click("#promote")
        expect(page.locator("#serving")).to_have_text(better)
        assert sim.parts().model == better
        page.click("#roll-back")
        expect(page.locator("#serving")).to_have_text("compact")
        assert sim.parts().model == "compact"
