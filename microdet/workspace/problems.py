"""A data set's problems, for the log."""

import logging
from collections.abc import Sequence

_SHOWN = 10

log = logging.getLogger(__name__)


def warn_of(problems: Sequence[str]) -> None:
    for problem in problems[:_SHOWN]:
        log.warning("%s", problem)
    if len(problems) > _SHOWN:
        log.warning("and %d more problems; microdet dataset check lists them", len(problems) - _SHOWN)
