"""Hand-eye point pairs from CSV text, as people and spreadsheets save it."""

import csv
import io
import re
from itertools import islice

import numpy as np

from microdet.calibration.hand_eye import MAX_PAIRS
from microdet.errors import CalibrationError
from microdet.geometry import Floats

COLUMNS = ("x_px", "y_px", "x_um", "y_um")
MAX_TITLE_ROWS = 1000
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)


def parse_pairs(text: str, name: str) -> tuple[Floats, Floats]:
    """(N, 2) pixels and (N, 2) positions. A header names the columns, in any order; others are ignored."""
    try:
        for delimiter in ",;\t|":
            rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            for row in islice(rows, MAX_TITLE_ROWS + 1):
                keys = [_key(cell) for cell in row]
                if all(keys.count(_key(column)) == 1 for column in COLUMNS):
                    places = [keys.index(_key(column)) for column in COLUMNS]
                    body = ((rows.line_num, row) for row in rows if not _is_remark(row))
                    table = _numbers(list(islice(body, MAX_PAIRS + 1)), keys, places, name)
                    return table[:, :2], table[:, 2:]
    except csv.Error as error:
        raise CalibrationError(f"{name}: not CSV ({error})") from error
    raise CalibrationError(
        f"{name}: no header that names each of the columns {','.join(COLUMNS)} once, "
        f"parted by commas, semicolons or tabs, and below at most {MAX_TITLE_ROWS} other rows"
    )


def _key(cell: str) -> str:
    """ "X (µm)" is x_um."""
    return re.sub(r"[\W_]", "", cell.casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


def _is_remark(row: list[str]) -> bool:
    """Empty, or a comment. A full row may start with a cell such as #3 or #N/A."""
    filled = sum(bool(cell.strip()) for cell in row)
    return not filled or row[0].startswith("# " if filled > 1 else "#")


def _numbers(body: list[tuple[int, list[str]]], keys: list[str], places: list[int], name: str) -> Floats:
    if not 1 <= len(body) <= MAX_PAIRS:
        count = "more" if body else 0
        raise CalibrationError(f"{name}: expected 1 to {MAX_PAIRS} pairs below the header, got {count}")
    table, marks = [], set()
    for line, row in body:
        if [_key(cell) for cell in row] == keys:
            continue
        if len(row) <= max(places) or "".join(row[len(keys) :]).strip():
            raise CalibrationError(f"{name}, line {line}: {len(row)} cells under a header of {len(keys)}")
        for column, place in zip(COLUMNS, places, strict=True):
            cell = row[place].strip().replace("\N{MINUS SIGN}", "-")
            marks |= set(cell) & set(".,")
            # With both marks in one file, one of them groups thousands.
            if len(cell) > 64 or not _NUMBER.fullmatch(cell) or len(marks) > 1:
                raise CalibrationError(
                    f"{name}, line {line}: {column} is {cell[:30]!r}; "
                    "write a plain number, with one kind of decimal mark and no grouping of thousands"
                )
            table.append(float(cell.replace(",", ".")))
    return np.reshape(table, (-1, 4))
