"""One loaded GenTL producer, and the choice of a camera among several."""

import contextlib
import ctypes
import logging
import signal
import sys
from collections.abc import Sequence
from logging.handlers import BufferingHandler
from pathlib import Path

from genicam import gentl
from harvesters.core import Harvester, ImageAcquirer

from microdet.cameras.genicam.discovery import NO_DEVICE, Device
from microdet.errors import CameraError, ConfigError

_STATUS = gentl.DEVICE_ACCESS_STATUS_LIST
_FREE = (None, _STATUS.DEVICE_ACCESS_STATUS_UNKNOWN, _STATUS.DEVICE_ACCESS_STATUS_READWRITE)


def brief(error: object) -> str:
    """A GenICam exception without its source location."""
    return " ".join(str(error).rsplit(" : ", 1)[0].split()).rstrip(".")


class Producer:
    def __init__(self, cti: Path) -> None:
        # harvesters only logs that a producer failed to load, and then lists no devices.
        logger, complaints = logging.Logger("harvesters", logging.WARNING), BufferingHandler(100)
        logger.addHandler(complaints)
        self._harvester = Harvester(logger=logger)
        try:
            with contextlib.chdir(cti.parent):
                # GenTL would list every missing function of another library, and then crash.
                if not hasattr(ctypes.CDLL(str(cti)), "GCInitLib"):
                    raise ConfigError(
                        f"{cti} is a library, but no GenTL producer; give the maker's .cti file"
                    )
                self._harvester.add_file(str(cti))
                self._harvester.update()
        except OSError as error:
            raise ConfigError(f"{cti} cannot be loaded as a GenTL producer ({error})") from error
        listed = [info.property_dict for info in self._harvester.device_info_list]
        if complaints.buffer and not listed:
            cause = complaints.buffer[0].msg
            if isinstance(cause, gentl.LoadLibraryException):
                raise ConfigError(f"{cti} cannot be loaded as a GenTL producer ({brief(cause)})")
            raise CameraError(f"{cti.name} fails to look for cameras ({brief(cause)})")
        serials = [info["serial_number"] for info in listed]
        self.devices = [
            Device(
                name=f"genicam:{serial if serial and serials.count(serial) == 1 else info['id_']}",
                id=info["id_"],
                serial=serial,
                user_name=info["user_defined_name"],
                vendor=info["vendor"],
                model=info["model"],
                transport=info["tl_type"],
                available=info["access_status"] in _FREE,
                cti=cti,
            )
            for serial, info in zip(serials, listed, strict=True)
        ]

    def open(self, device: Device) -> ImageAcquirer:
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            return self._harvester.create(self.devices.index(device))
        except (gentl.ResourceInUseException, gentl.AccessDeniedException, gentl.BusyException) as error:
            raise CameraError("in use; close the maker's viewer or other program that has it open") from error
        finally:
            signal.signal(signal.SIGINT, on_interrupt)

    def close(self) -> None:
        # After an unplug this raises and leaves the producer locked, which the end of the process undoes.
        with contextlib.suppress(Exception):
            self._harvester.reset()


def find_device(wanted: str, ctis: Sequence[Path]) -> tuple[Producer, Device]:
    """By serial number, GenTL id or user's name; the first camera if `wanted` is empty."""
    others: list[str] = []
    faults: list[Exception] = []
    for cti in ctis:
        try:
            producer = Producer(cti)
        except (CameraError, ConfigError) as error:
            faults.append(error)
            continue
        for field in ("serial", "id", "user_name"):
            if matches := [d for d in producer.devices if not wanted or getattr(d, field) == wanted]:
                if len(matches) > 1:
                    names = ", ".join(device.name for device in matches)
                    if wanted:
                        raise ConfigError(f'"{wanted}" fits several cameras; name one of {names}')
                    print(f"taking the first of {names}; name one to be sure of it", file=sys.stderr)
                return producer, matches[0]
        others += [device.name for device in producer.devices]
        producer.close()
    if len(faults) == len(ctis):
        raise faults[0]
    raise CameraError(f"not found (there are {', '.join(others)})" if others else f"not found; {NO_DEVICE}")
