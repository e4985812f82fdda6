"""Telling objects of one kind apart, by how each differs from the appearance model's mean."""

import numpy as np

from lineament.fitting import Attempt, Fitter
from lineament.imaging.orientation import describe
from lineament.imaging.workspace import Workspace
from lineament.shapes.similarity import fit_pose
from lineament.stages.appearance import view_parts

ALIKE = 0.3
"""Two looks with a greater `likeness` are taken for one object's. Those of different objects average 0."""


def look_of(fitter: Fitter, workspace: Workspace, attempt: Attempt) -> np.ndarray:
    """The whitened texture around the points, less its mean, as a vector of length 1."""
    appearance, parts, points = fitter.appearance, fitter.appearance.fine.parts, attempt.points
    pose = fit_pose(fitter.shape_model.mean, points)
    view = view_parts(workspace.source, pose, points, appearance.across, appearance.coarse.parts.side)
    descriptors = np.zeros((len(points), parts.filters.shape[2]), np.float32)
    describe(view, points, parts.side, descriptors.ravel())
    units, mean = parts.terms[:2]
    look = ((parts.filters @ descriptors[..., None])[..., 0] * units - mean)[:, :-1]
    # Each part has one vote, so that a few wild ones do not drown the rest, and a covered part has less.
    look *= attempt.assessment.matches[1, :, None] / np.linalg.norm(look, axis=1, keepdims=True)
    return look.ravel() / np.linalg.norm(look)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))
