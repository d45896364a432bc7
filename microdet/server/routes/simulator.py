"""The simulator's stage, gripper and truth. These routes exist only with `--camera sim`."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field

from microdet.calibration.lens import Xy
from microdet.server.routes.inputs import Body, TheCell
from microdet.server.sorting import Sorting
from microdet.simulation.microscope import Label, Landing, Microns, Microscope, Package, Scatter, TruePart

router = APIRouter(prefix="/v1/sim", tags=["simulator"])


async def _microscope(cell: TheCell) -> Microscope:
    assert cell.microscope
    return cell.microscope


TheMicroscope = Annotated[Microscope, Depends(_microscope)]
Duration = Annotated[
    float, Field(ge=0, le=3600, description="The answer comes at once; the move takes this long")
]


class StageMove(Body):
    position_um: tuple[Microns, Microns]
    duration_s: Duration = 0


class GripperMove(Body):
    position_um: tuple[Microns, Microns] | None = Field(description="Of its tip; null lifts it out of sight")
    duration_s: Duration = 0


class Grasp(Body):
    position_um: tuple[Microns, Microns]
    angle_deg: float = Field(0, ge=-720, le=720)


class NewPart(Body):
    label: Label = "resistor"
    package: Package = "0402"


class Focus(Body):
    defocus_um: float = Field(ge=-1000, le=1000)


class Dots(Body):
    pitch_um: float | None = Field(ge=10, le=10_000, description="Null puts the tray back")


class Truth(BaseModel):
    zoom: float
    stage_um: Xy
    gripper_um: Xy | None
    parts: list[TruePart]


@router.get("/truth")
def truth(microscope: TheMicroscope) -> Truth:
    """Where everything really is, for the manipulator and in the picture."""
    now = microscope.look()[0]
    return Truth(zoom=now.zoom, stage_um=now.stage_um, gripper_um=now.gripper_um, parts=microscope.truth())


@router.post("/scatter")
def scatter(microscope: TheMicroscope, how: Scatter | None = None) -> Truth:
    """Replaces the parts by separate ones round the middle of the view."""
    microscope.scatter(how or Scatter())
    return truth(microscope)


@router.put("/stage", status_code=204)
def move_stage(microscope: TheMicroscope, move: StageMove) -> None:
    microscope.move_stage(move.position_um, move.duration_s)


@router.put("/gripper", status_code=204)
def move_gripper(microscope: TheMicroscope, move: GripperMove) -> None:
    """Brings the gripper into the picture, where it hides what is under it. A pick does not need this."""
    microscope.move_gripper(move.position_um, move.duration_s)


@router.post("/load", status_code=204)
def load(microscope: TheMicroscope, part: NewPart) -> None:
    """Puts a new part into the gripper, exactly centred."""
    microscope.load(part.label, part.package)


@router.post("/pick")
def pick(microscope: TheMicroscope, grasp: Grasp) -> Landing:
    """Takes the part at this position, and says how far off the gripper was."""
    return microscope.pick(grasp.position_um, grasp.angle_deg)


@router.post("/place", status_code=204)
def place(microscope: TheMicroscope, grasp: Grasp) -> None:
    microscope.place(grasp.position_um, grasp.angle_deg)


@router.put("/focus", status_code=204)
def focus(microscope: TheMicroscope, focus: Focus) -> None:
    microscope.set_defocus(focus.defocus_um)


@router.put("/target", status_code=204)
def target(microscope: TheMicroscope, dots: Dots) -> None:
    """Shows a dot grid in place of the tray."""
    microscope.show_dots(dots.pitch_um)


@router.get("/sorting")
async def sorting(request: Request) -> Sorting:
    return request.app.state.sorter.state


@router.post("/sorting")
async def start_sorting(request: Request, cell: TheCell) -> Sorting:
    """Sets the example controller to sort the tray, slowly enough to be watched."""
    host, port = request.scope["server"]  # Our own socket, never a name that the client gave.
    address = f"[{host}]" if ":" in host else host
    return request.app.state.sorter.start(f"http://{address}:{port}", cell.settings.token)


@router.delete("/sorting")
async def stop_sorting(request: Request) -> Sorting:
    """The part in hand is laid down first."""
    return request.app.state.sorter.stop()
