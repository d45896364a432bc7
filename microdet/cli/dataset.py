"""`microdet dataset check`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from microdet.datasets.checking import Report

_SHOWN = 10

app = typer.Typer(help="Look at labelled images before training on them.", no_args_is_help=True)


@app.command()
def check(
    dataset: Annotated[
        Path, typer.Argument(help="A folder or label file of COCO, YOLO, VOC, CVAT, LabelMe or Label Studio.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every problem.")] = False,
) -> None:
    """Report a data set's classes, sizes, splits and problems by file."""
    from microdet.datasets.checking import check_dataset

    report = check_dataset(dataset)
    if as_json:
        print(json.dumps(report.model_dump()))
    else:
        _show(report)


def _show(report: "Report") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(
        f"{report.format}: {report.images} images ({report.missing_images} missing, "
        f"{report.background_images} without parts), {report.labels} labels"
    )
    for title, counts in (("Splits", report.splits), ("Image sizes", report.image_sizes)):
        listed = _shortened([f"{key} ({count})" for key, count in counts.items()])
        console.print(f"{title}: {', '.join(listed) or 'none'}")
    titles = ("images", "labels", *report.splits, "oriented", "shorter side, px: min / median / max")
    table = Table(Column("class", overflow="fold"), *(Column(t, justify="right") for t in titles), box=None)
    for name, each in report.classes.items():
        numbers = (each.images, each.labels, *each.splits.values(), each.oriented)
        table.add_row(name, *map(str, numbers), " / ".join(f"{side:g}" for side in each.side_px or ()))
    console.print("", table, f"\nProblems: {sum(map(len, report.problems.values())) or 'none'}", sep="\n")
    for file, problems in report.problems.items():
        console.print("\n  ".join([file, *_shortened(problems)]), soft_wrap=True)


def _shortened(lines: list[str]) -> list[str]:
    return (
        lines if len(lines) <= _SHOWN else [*lines[:_SHOWN], f"and {len(lines) - _SHOWN} more (see --json)"]
    )
