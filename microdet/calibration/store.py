"""Calibration files. A write is atomic, and what it replaces goes to `NAME.history/`."""

import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from microdet.calibration.model import Calibration
from microdet.errors import CalibrationError, explain
from microdet.files import write_atomic

MAX_BYTES = 10_000_000


def read_text(path: Path) -> str:
    """A file that a user may have saved from an editor or a spreadsheet."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise CalibrationError(f"{path}: past the limit of {MAX_BYTES // 10**6} MB")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise CalibrationError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CalibrationError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def load_calibration(path: Path) -> Calibration:
    def require_unique(members: list[tuple[str, object]]) -> None:
        for key, count in Counter(key for key, _ in members).items():
            if count > 1:
                raise CalibrationError(f'{path}: "{key}" is given {count} times; rename or remove the others')

    text = read_text(path)
    try:
        calibration = Calibration.model_validate_json(text)
    except ValidationError as error:
        earlier = f". Earlier versions are in {history_folder(path)}" if earlier_versions(path) else ""
        raise CalibrationError(
            f"{path}: not a calibration of version 1 ({explain(error)}){earlier}"
        ) from error
    # A level that was copied and not renamed would replace the scale of the first.
    json.loads(text, object_pairs_hook=require_unique)
    return calibration


def load_if_present(path: Path) -> Calibration | None:
    """None if the file is yet to be made. A damaged one is an error, so that it is not written over."""
    return load_calibration(path) if path.exists() and path.stat().st_size else None


def save_calibration(path: Path, calibration: Calibration | None) -> None:
    """With None, the file only goes to the history."""
    path = path.resolve()  # A link stays a link.
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            old = path.read_bytes()
            history_folder(path).mkdir(exist_ok=True)
            stamp = f"{len(earlier_versions(path)) + 1:04}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z"
            write_atomic(history_folder(path) / f"{stamp}.json", old)
        if calibration:
            write_atomic(path, calibration.model_dump_json(indent=1).encode() + b"\n")
        else:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise CalibrationError(f"{path}: cannot be written ({error.strerror})") from error


def history_folder(path: Path) -> Path:
    path = path.resolve()
    return path.with_name(f"{path.name}.history")


def earlier_versions(path: Path) -> list[Path]:
    """Oldest first. Each is a calibration file of its own."""
    return sorted(history_folder(path).glob("*.json"))
