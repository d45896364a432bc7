"""`microdet cameras`"""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from microdet.errors import CameraError


def cameras(
    cti: Annotated[
        list[Path] | None,
        typer.Option(help="A GenTL producer to use in place of those on GENICAM_GENTL64_PATH."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """List the GenICam cameras, or say why there are none."""
    from rich.console import Console
    from rich.table import Column, Table

    from microdet.cameras.genicam.discovery import list_devices

    devices, reasons = list_devices(cti or ())
    if not devices:
        raise CameraError("; ".join(reasons))
    for reason in reasons:
        logging.getLogger(__name__).warning("%s", reason)
    if as_json:
        print(json.dumps([device.model_dump(mode="json") for device in devices]))
        return
    titles = ("--camera", "id", "vendor", "model", "transport", "state", "producer")
    table = Table(*(Column(title, overflow="fold") for title in titles), box=None)
    for d in devices:
        table.add_row(
            d.name, d.id, d.vendor, d.model, d.transport, "free" if d.available else "in use", d.cti.name
        )
    console = Console(markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(table)
