"""How a candidate did beside the serving model, and whether that is no worse."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field

TOLERANCES = {"all": 0.01, "class": 0.02, "zoom": 0.02}
"""How far a figure may fall and still count as the same. A class or a zoom has fewer labels, so more noise."""

TrialName = Literal["held-out", "simulated"]


class Scores(BaseModel):
    """From 0 to 1. Precision, recall and F1 are at the model's own threshold, for the right class at IoU 0.5."""

    ap50: float
    ap: float
    precision: float
    recall: float
    f1: float
    curve: list[float] = Field(description="Precision at recalls from 0 to 1, in equal steps")


class Row(BaseModel):
    group: Literal["all", "class", "zoom"]
    name: str
    labels: int
    serving: Scores
    candidate: Scores


class Trial(BaseModel):
    name: TrialName
    images: int
    rows: list[Row]
    classes: list[str]
    confusion: list[list[int]] = Field(
        description="Of the candidate: a row for each true class and a column for each answer; the last is none"
    )


class Contender(BaseModel):
    name: str
    sha256: str
    score_threshold: float
    classes: list[str]


class Comparison(BaseModel):
    version: Literal[1] = 1
    serving: Contender
    candidate: Contender
    trials: list[Trial]
    no_worse: bool
    objections: list[str] = Field(description="Where the candidate is worse")


def judge(serving: Contender, candidate: Contender, trials: list[Trial], may_forget: bool) -> Comparison:
    objections = [objection for trial in trials for objection in _objections(trial)]
    if not any(trial.name == "held-out" and trial.rows for trial in trials):
        objections.append("no held-out image with labels could be read")
    known = {name.casefold() for name in candidate.classes}
    if not may_forget:
        objections += [
            f'it lacks the class "{name}"' for name in serving.classes if name.casefold() not in known
        ]
    return Comparison(
        serving=serving, candidate=candidate, trials=trials, no_worse=not objections, objections=objections
    )


def _objections(trial: Trial) -> Iterator[str]:
    for row in trial.rows:
        # Average precision is blind to a badly chosen threshold.
        for figure in ("ap50", "f1") if row.group == "all" else ("ap50",):
            before, after = getattr(row.serving, figure), getattr(row.candidate, figure)
            if round(before - after, 4) > TOLERANCES[row.group]:
                where = "" if row.group == "all" else f' of {row.group} "{row.name}"'
                yield f"{figure.upper()}{where} on {trial.name} images falls from {before:.3f} to {after:.3f}"
