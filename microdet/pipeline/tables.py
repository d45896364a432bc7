"""A result as a table, one row for each part: for a spreadsheet, or for a terminal."""

from collections.abc import Iterator

from rich.table import Table
from rich.text import Text

from microdet.result import MicronPose, Pose, Result

CSV_COLUMNS = (
    *("source", "status", "zoom", "coordinates", "id", "label", "score", "face", "pickable", "flags"),
    *(f"px_{name}" for name in Pose.model_fields),
    *(f"um_{name}" for name in MicronPose.model_fields),
)


def csv_rows(result: Result) -> Iterator[list[object]]:
    """Rows for `CSV_COLUMNS`. An image without parts gets one too, so that it is not taken for skipped."""
    rows = [{}] if not result.parts else [part.model_dump() for part in result.parts]
    for row in rows:
        cells = result.model_dump(include=set(CSV_COLUMNS)) | row | {"flags": " ".join(row.get("flags", []))}
        cells |= {
            f"{unit}_{name}": value for unit in ("px", "um") for name, value in (row.get(unit) or {}).items()
        }
        yield [_inert(cells.get(column)) for column in CSV_COLUMNS]


def _inert(cell: object) -> object:
    """A spreadsheet would run a file or class name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def terminal_table(result: Result) -> Table:
    unit = "µm" if result.coordinates else "px"
    title = Text(f"{result.source}: {len(result.parts or [])} parts, in {unit} and degrees")
    table = Table(
        "id", "label", "score", "face", title=title, title_justify="left", box=None, padding=(0, 1, 0, 0)
    )
    for name in Pose.model_fields:
        table.add_column(name.removesuffix("_deg"), justify="right")
    for column in table.columns:
        column.no_wrap = True
    table.add_column("pickable", overflow="fold")
    for part in result.parts or []:
        pose = part.um or part.px
        numbers = (
            "-" if (value := getattr(pose, name)) is None else f"{value:.1f}" for name in Pose.model_fields
        )
        verdict = "yes" if part.pickable else ", ".join(part.flags)
        table.add_row(
            str(part.id), Text(part.label), f"{part.score:.2f}", part.face or "-", *numbers, verdict
        )
    return table
