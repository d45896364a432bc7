"""A GenICam camera as a `Camera`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

from genicam import genapi, gentl

from microdet.cameras.base import CameraSettings, Frame, unix_time
from microdet.cameras.genicam import features
from microdet.cameras.genicam.nodes import Nodes
from microdet.cameras.genicam.producer import brief, find_device
from microdet.cameras.genicam.stream import Stream
from microdet.errors import CameraError, ConfigError

_CHECK_EVERY_S = 0.25
_RESTART_AFTER_S = 0.5
_SILENT_S = 1.5
_FIRST_FRAME_S = 5.0


@contextmanager
def _as_loss() -> Iterator[None]:
    try:
        yield
    except (genapi.GenericException, gentl.GenericException) as error:
        raise CameraError(f"does not answer; is it unplugged? ({brief(error)})") from error


class GenicamCamera:
    def __init__(self, wanted: str, ctis: Sequence[Path]) -> None:
        self._producer, self._device = find_device(wanted, ctis)
        self.name = f"genicam:{wanted}" if wanted else self._device.name
        self.dropped = self.incomplete = self._frame_id = 0
        self._node_names: dict[str, object] = {}
        try:
            self._acquirer = self._producer.open(self._device)
            self._nodes = Nodes(self._acquirer.remote_device.node_map)
            self._as_found = Nodes(self._acquirer.remote_device.node_map)
            with _as_loss():
                features.prepare(self._as_found)
                if stream_nodes := self._acquirer.data_streams[0].node_map:
                    Nodes(stream_nodes).set_if_offered("StreamBufferHandlingMode", "NewestOnly")
                self._start()
        except (CameraError, ConfigError) as error:
            self._producer.close()
            raise CameraError(str(error)) from error

    def read(self, timeout_s: float) -> Frame | None:
        deadline = monotonic() + timeout_s
        with _as_loss():
            while True:
                began, dropped = monotonic(), self._stream.dropped
                shot = self._stream.next_shot(max(0, deadline - began))
                self.dropped += self._stream.dropped - dropped
                if shot and shot.rgb is not None:
                    break
                self.incomplete += bool(shot)
                self._watch_silence(monotonic() - began, incomplete=bool(shot))
                if monotonic() >= deadline:
                    return None
        self._listen_afresh(_SILENT_S)
        self._frame_id += 1
        sensor = self._sensor.model_copy(update={"size_wh": shot.rgb.shape[1::-1]})
        return Frame(
            shot.rgb, self._frame_id, unix_time(shot.exposed_about), shot.exposed_after, sensor, self.name
        )

    def settings(self) -> CameraSettings:
        with _as_loss():
            try:
                return features.read_settings(self._nodes, self._node_names)
            finally:
                # Reading moves selectors.
                self._nodes.undo()

    def apply(self, changes: CameraSettings) -> None:
        with _as_loss():
            # Size and format are locked while it streams, and stopping discards the frames from before.
            self._acquirer.stop()
            try:
                features.write_settings(self._nodes, changes)
            except ConfigError:
                self._nodes.undo()
                raise
            else:
                self._node_names |= changes.nodes
            finally:
                # This also tells a write that failed through an unplug from a refusal.
                self._start()

    def close(self) -> None:
        # Left waiting for a software trigger, the camera would look dead in the maker's viewer.
        with suppress(genapi.GenericException, gentl.GenericException):
            self._acquirer.stop()
            self._as_found.undo()
        self._producer.close()

    def _start(self) -> None:
        self._sensor = features.read_sensor(self._nodes, self._device.name)
        self._stream = Stream(self._acquirer, self._nodes, self._sensor.size_wh)
        self._nodes.keep()
        self._listen_afresh(_FIRST_FRAME_S)

    def _listen_afresh(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._silent_s = self._checked_after_s = 0.0
        self._restarted = self._saw_incomplete = False

    def _watch_silence(self, waited_s: float, incomplete: bool) -> None:
        self._silent_s += waited_s
        self._saw_incomplete |= incomplete
        stream = self._stream
        if self._silent_s - self._checked_after_s >= _CHECK_EVERY_S:
            self._checked_after_s = self._silent_s
            stream.check()
        if stream.trigger == "hardware":
            return
        expected_s = stream.interval_s + stream.frame_bytes / 50e6
        if self._silent_s > self._patience_s + 2 * expected_s:
            if self._saw_incomplete:
                raise CameraError("every frame is incomplete; check the cable, packet size and bandwidth")
            raise CameraError(f"answers, but sends no frames (trigger: {stream.trigger}); check the firewall")
        if (
            stream.trigger == "software"
            and not self._restarted
            and self._silent_s > _RESTART_AFTER_S + expected_s
        ):
            # The trigger or its frame was lost. Were it only late, it would pass for the next trigger's.
            self._restarted = True
            self._acquirer.stop()
            self._stream = Stream(self._acquirer, self._nodes, self._sensor.size_wh)
