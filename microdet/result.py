"""The result, as the command line, REST, the stream and Python all give it."""

from typing import Literal

from pydantic import BaseModel, Field

MAX_TIMEOUT_S = 300
"""The longest that the service waits for a result."""
PULL_AGAIN = "again"
"""A pulling client's message that asks for the latest result, even if it has had that one."""

Face = Literal["up", "down", "side"]
Coordinates = Literal["manipulator", "image"]
Status = Literal["ok", "no_camera", "error"]
PartFlag = Literal[
    "cut_by_edge",
    "near_edge",
    "overlapped",
    "out_of_focus",
    "on_edge",
    "crowded",
    "no_pose",
    "unsure",
    "box_only",
    "size_mismatch",
]
ResultFlag = Literal["part_limit", "size_mismatch", "picture_changed"]


class Pose(BaseModel):
    x: float
    y: float
    length: float | None
    width: float | None
    angle_deg: float | None = Field(description="The long axis, from +x towards +y, in [-90, 90)")
    cathode_deg: float | None = Field(description="From the centre to an LED's cathode, in [-180, 180)")


class PixelPose(Pose):
    """Continuous pixels: the centre of the first pixel is (0.5, 0.5)."""

    box: tuple[float, float, float, float] = Field(description="Left, top, right, bottom")


class MicronPose(Pose):
    sigma: float | None = Field(
        description="Uncertainty of the centre: about 95% of errors are within twice this"
    )
    clearance: float | None = Field(description="Gap to the nearest other part; null if there is none")


class Part(BaseModel):
    id: int
    label: str
    score: float
    face: Face | None
    pickable: bool
    flags: list[PartFlag]
    px: PixelPose
    um: MicronPose | None


class FrameInfo(BaseModel):
    id: int | None = None
    width: int
    height: int
    captured_at: float | None = Field(None, description="Unix time of the start of exposure")
    age_ms: float | None = None
    focus: float | None = Field(None, description="0 to 1; higher is sharper, for one scene")
    network_frame_id: int | None = Field(None, description="The live frame that the network last saw")


class Result(BaseModel):
    version: Literal[1] = 1
    status: Status = "ok"
    source: str | None
    model: str
    frame: FrameInfo | None = None
    zoom: str | None = None
    coordinates: Coordinates | None = None
    flags: list[ResultFlag] = []
    parts: list[Part] | None = Field(None, description='Null unless status is "ok"')
    error: str | None = Field(None, description='The cause of a status other than "ok"')
