"""A comparison as one HTML page that needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from microdet.training.compare import Picture
from microdet.workspace.comparison import TOLERANCES, Comparison


def render_report(comparison: Comparison, pictures: Sequence[Sequence[Picture]]) -> str:
    """`pictures` are the worst of each trial."""
    environment = Environment(
        loader=PackageLoader("microdet.training", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    template = environment.get_template("report.html")
    return template.render(**dict(comparison), pictures=pictures, tolerances=TOLERANCES)
