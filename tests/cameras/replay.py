"""Builds and steers the replay GenTL producer (replay.c), whose one camera is `genicam:1000`."""

import shutil
import subprocess
from pathlib import Path

from microdet.files import write_atomic
from microdet.images import to_rgb

KNOBS = {
    "unplugged": "the camera is gone, and comes back with its default settings",
    "hang": "the driver blocks for ever, holding the GIL",
    "crash": "the driver aborts",
    "busy": "another program has the camera open",
    "lose_frames": "the camera answers, but no frame arrives",
    "incomplete_every": "each so-many-th frame is incomplete",
    "transit_ms": "time from the end of exposure to the host's buffer",
    "pulses": "each change is a pulse on the trigger line",
    "ignore_trigger_mode": "the camera runs free whatever it is told",
    "other_serial": "added to the serial number",
    # Read when the camera is opened:
    "padding": "bytes after each line",
    "no_trigger": "the camera has no trigger nodes",
    "no_clock": "timestamps are 0, and the clock cannot be read",
    "starts_in_yuv": "the default pixel format is one that is not read",
}

# In the order of `registers` in replay.c.
REGISTERS = (
    *("SensorWidth", "SensorHeight", "Width", "Height", "OffsetX", "OffsetY", "PixelFormat"),
    *("ExposureTime", "Gain", "ReverseX", "Acquiring"),
    *("HasTrigger", "TriggerMode", "TriggerSource", "TriggerSoftware"),
    *("HasClock", "TimestampLatch", "TimestampLatchValue", "RedRatio", "BlueRatio"),
)


def compile_producer(folder):
    library = folder / "replay.cti"
    source = Path(__file__).with_name("replay.c")
    flags = ["-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *flags, "-o", library, source, "-ldl"], check=True)
    return library


class Replay:
    """A camera of its own in `folder`. Give `cti` to `open_camera` or `--cti`, after `show`."""

    name = "genicam:1000"

    def __init__(self, library, folder):
        self.folder = folder
        self.cti = Path(shutil.copy(library, folder))
        registers = "".join(
            f'<IntReg Name="{name}Register"><Address>{8 * index}</Address><Length>8</Length>'
            "<AccessMode>RW</AccessMode><pPort>Device</pPort><Cachable>WriteThrough</Cachable>"
            "<Sign>Signed</Sign><Endianess>LittleEndian</Endianess></IntReg>"
            for index, name in enumerate(REGISTERS)
        )
        nodes = Path(__file__).with_name("replay.xml").read_text()
        (folder / "replay.xml").write_text(nodes.replace("<!-- registers -->", registers))

    def show(self, *pictures):
        """Exposures that start from now on see these in turn. The sensor has the size of the first."""
        files = (b"P6 %d %d 255\n" % rgb.shape[1::-1] + rgb.tobytes() for rgb in map(to_rgb, pictures))
        write_atomic(self.folder / "pictures.ppm", b"".join(files))

    def set(self, **knobs):
        for name, value in knobs.items():
            assert name in KNOBS
            write_atomic(self.folder / name, b"%d" % value)
