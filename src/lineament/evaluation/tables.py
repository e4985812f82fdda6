"""An evaluation's figures as rows of text, for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

from lineament.evaluation.result import Evaluation

COLUMNS = {
    "objects": ("Objects", ","),
    "found": ("Found", ","),
    "median": ("Median", ".4f"),
    "mean": ("Mean", ".4f"),
    "std": ("Std", ".4f"),
    "failed": ("Failed", ".1%"),
    "nme": ("NME", ".2f"),
    "coverage": ("In 90% ellipse", ".1%"),
    "auc": ("AUC", ".3f"),
    "followed": ("Followed", ".0%"),
    "distance": ("Distance ({unit})", "#.3g"),
    "within": ("Within {tolerance:g} {unit}", ".1%"),
}
LANDMARK_COLUMNS = {key: COLUMNS[key] for key in ("mean", "distance")} | {
    "distance_std": ("Std ({unit})", "#.3g"),
    "within": COLUMNS["within"],
}


def figure_table(evaluations: Mapping[str, Evaluation]) -> list[list[str]]:
    """A row of headings, then a row for each model. Distances are left out unless all have the same unit."""
    first, *others = evaluations.values()
    is_alike = all((unit_of(each), each.tolerance) == (unit_of(first), first.tolerance) for each in others)
    columns = {key: column for key, column in COLUMNS.items() if is_alike or "{" not in column[0]}
    return _table("Model", {name: each.figures() for name, each in evaluations.items()}, columns, first)


def landmark_table(evaluation: Evaluation) -> list[list[str]]:
    """A row of headings, then a row for each point."""
    heading = "Point" if evaluation.names else "Point, from 0"
    return _table(heading, {row["name"]: row for row in evaluation.landmarks()}, LANDMARK_COLUMNS, evaluation)


def unit_of(evaluation: Evaluation) -> str:
    return "px" if evaluation.scales is None else "units"


def _table(
    heading: str, rows: Mapping[str, Mapping[str, Any]], columns: Mapping[str, tuple[str, str]], of: Evaluation
) -> list[list[str]]:
    shown = {key: column for key, column in columns.items() if any(key in row for row in rows.values())}
    return [[heading, *(text.format(unit=unit_of(of), tolerance=of.tolerance) for text, _ in shown.values())]] + [
        [name, *(format(row[key], form).rstrip(".") if key in row else "-" for key, (_, form) in shown.items())]
        for name, row in rows.items()
    ]
