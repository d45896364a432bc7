import json
import time

import numpy as np
import pytest

from microdet.client import ServiceError
from microdet.geometry import wrap_axis, wrap_direction
from microdet.result import Result

from .launch import PATIENCE_S, paired, serving, until

CLASSES = {"resistor", "capacitor", "led"}


def received(socket):
    return Result.model_validate_json(socket.recv(PATIENCE_S))


def ids_by_truth(sim):
    return {true["id"]: part.id for true, part, _ in paired(sim.parts(settle=True), sim.truth())}


def assert_same_ids(before, after, least):
    shared = before.keys() & after.keys()
    assert len(shared) >= least
    assert {key: after[key] for key in shared} == {key: before[key] for key in shared}


def test_fresh_parts_still_come_after_waiting_out_a_glide_too_fast_to_follow(sim):
    sim.sim("scatter", seed=7)  # The glide loses the ids, which the service would remember for other tests.
    sim.set_zoom("4x")
    sim.sim("stage", position_um=(-6000, 0))
    sim.parts()
    sim.sim("stage", position_um=(0, 0), duration_s=1)
    sim.parts(settle=True)
    sim.set_zoom("1x")
    before, true = len(sim.parts().parts), sim.truth()[0]
    sim.sim("pick", position_um=(true["x_um"], true["y_um"]))
    sim.sim("place", position_um=(50_000, 0))
    assert len(sim.http.get("/v1/parts?timeout_s=20").json()["parts"]) == before - 1


@pytest.mark.parametrize(("zoom", "um_per_px"), [("1x", 8), ("2x", 4), ("4x", 2), ("3x", 8 / 3)])
def test_the_stream_gives_all_classes_in_microns(sim, zoom, um_per_px):
    sim.set_zoom(zoom)
    with sim.socket() as socket:
        result = received(socket)
    truth = sim.truth()
    pairs = [pair for pair in paired(result, truth) if pair[1].um.length]
    assert (result.status, result.source, result.zoom, result.coordinates) == (
        "ok",
        "sim",
        zoom,
        "manipulator",
    )
    assert result.frame.network_frame_id <= result.frame.id
    assert len(pairs) >= 0.9 * len(truth)
    assert {part.label for true, part, _ in pairs if true["label"] == part.label} == CLASSES
    assert np.median([error_um for *_, error_um in pairs]) < um_per_px
    for true, part, error_um in pairs:
        assert error_um < 3 * um_per_px
        assert abs(wrap_axis(part.um.angle_deg - true["angle_deg"])) < 2
        assert part.um.length == pytest.approx(true["length_um"], rel=0.05)
        if None not in (part.um.cathode_deg, true["cathode_deg"]):
            assert abs(wrap_direction(part.um.cathode_deg - true["cathode_deg"])) < 2


def test_an_answer_after_a_move_is_never_stale_nor_incomplete(sim):
    for position_um in [(60, 0), (-300, 200), (3000, -2500), (3020, -2500), (0, 0)]:
        sim.sim("stage", position_um=position_um)
        asked_at, result, truth = time.time(), sim.parts(), sim.truth()
        errors_um = [error_um for *_, error_um in paired(result, truth)]
        assert result.frame.captured_at >= asked_at
        assert len(errors_um) >= 0.9 * len(truth)
        assert np.median(errors_um) < 8


def test_ids_outlast_moves_zooms_and_a_passing_gripper(sim):
    first = ids_by_truth(sim)
    sim.sim("stage", position_um=(700, -400), duration_s=1)
    until(lambda: sim.request("GET", "/v1/sim/truth")["stage_um"] == [700, -400])
    assert_same_ids(first, ids_by_truth(sim), 20)
    sim.sim("stage", position_um=(-3500, 1500))
    assert_same_ids(first, ids_by_truth(sim), 8)
    sim.sim("stage", position_um=(0, 0))
    assert_same_ids(first, ids_by_truth(sim), 25)
    for zoom, least in (("4x", 3), ("1x", 25)):
        sim.set_zoom(zoom)
        assert_same_ids(first, ids_by_truth(sim), least)
    sim.sim("gripper", position_um=(0, 2500))
    assert len(ids_by_truth(sim)) < len(first)
    sim.sim("gripper", position_um=None)
    assert_same_ids(first, ids_by_truth(sim), 25)


def test_a_picked_part_leaves_the_next_result_and_a_placed_one_appears(sim):
    part = sim.parts(pickable=True, order="pick").parts[0]
    grasp = {"position_um": (part.um.x, part.um.y), "angle_deg": part.um.angle_deg}
    with sim.socket() as socket:
        assert sim.sim("pick", **grasp)["error_um"] < 16
        picked_at = time.time()
        while (result := received(socket)).frame.captured_at < picked_at:
            pass
    assert part.id not in [other.id for other in result.parts]
    assert len(result.parts) >= 25
    sim.sim("place", **grasp)
    assert sim.parts(region_px=part.px.box).parts[0].label == part.label


def test_a_new_scene_is_never_reported_with_the_old_parts_or_none(sim):
    sim.parts()
    with sim.socket() as socket:
        sim.sim("scatter", seed=5)
        scattered_at = time.time()
        while (result := received(socket)).frame.captured_at < scattered_at:
            pass
    assert len(paired(result, sim.truth())) >= 27


def test_settle_waits_for_the_stage_and_a_timeout_is_an_error(sim):
    sim.sim("stage", position_um=(1e6, 0), duration_s=1500)
    late = sim.http.get("/v1/parts", params={"settle": True, "timeout_s": 0.5})
    assert (late.status_code, late.json()["status"], late.json()["parts"]) == (408, "error", None)
    sim.sim("stage", position_um=(0, 0))
    sim.sim("stage", position_um=(1000, 0), duration_s=1)
    assert np.median([error_um for *_, error_um in paired(sim.parts(settle=True), sim.truth())]) < 8


def test_filters_and_order(sim):
    parts = sim.parts(label=["led", "resistor"], region_um=(0, -9000, 9000, 9000), order="pick").parts
    assert {part.label for part in parts} == {"led", "resistor"}
    assert min(part.um.x for part in parts) >= 0
    rooms = [(part.pickable, min(part.um.clearance / part.um.length, 2)) for part in parts if part.um.length]
    assert rooms == sorted(rooms, reverse=True)
    assert {part.label for part in next(sim.stream(label="capacitor")).parts} == {"capacitor"}
    assert sim.parts(fresh=False).frame.age_ms > 0


def test_focus_falls_as_the_picture_blurs(sim):
    sharp = sim.parts().frame.focus
    sim.sim("focus", defocus_um=400)
    assert sim.parts().frame.focus < sharp


def test_an_unknown_zoom_changes_nothing(sim):
    with pytest.raises(ServiceError, match=r'zoom "8x" has no calibration \(calibrated: 1x, 2x, 4x\)'):
        sim.set_zoom("8x")
    assert sim.parts().zoom == "1x"


def test_a_stalled_client_holds_up_nobody_and_skips_to_the_newest(sim):
    with sim.socket(max_queue=1) as stalled, sim.socket() as reading:
        ids = [received(reading).frame.id for _ in range(70)]
        assert ids == sorted(set(ids))
        backlog = 0
        while received(stalled).frame.id < ids[-1]:
            backlog += 1
    assert backlog < 45


def test_a_pulling_client_has_no_backlog(sim):
    with sim.socket("?pull=true") as socket:
        for _ in range(2):
            newest = max(sim.parts().frame.id for _ in range(3))
            socket.send("")
            assert json.loads(socket.recv(PATIENCE_S))["frame"]["id"] >= newest


def test_a_pulling_client_may_ask_for_the_same_result_again():
    with serving("--camera", "sim", sim={"frames_per_s": 0.1}) as service:
        ids = []
        with service.socket("?pull=true") as socket:
            for _ in range(3):
                socket.send("again")
                ids.append(received(socket).frame.id)
    assert len(set(ids)) < 3


def test_status_health_and_metrics(sim):
    sim.parts()
    status = sim.request("GET", "/v1/status")
    assert (status["ready"], status["camera"]["name"], status["zoom"]) == (True, "sim", "1x")
    assert [sim.http.get(path).status_code for path in ("/", "/docs", "/healthz", "/readyz")] == [200] * 4
    metrics = sim.http.get("/metrics").text
    for stage in ("capture", "network", "follow", "report"):
        assert f'microdet_stage_seconds_count{{stage="{stage}"}}' in metrics
