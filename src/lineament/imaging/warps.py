"""Warps. Each says how much of every landmark's displacement a pixel takes, as (landmarks, pixels) weights."""

from typing import Literal

import numpy as np
import scipy

from lineament.shapes.similarity import as_complex, as_points

WarpName = Literal["piecewise", "spline"]


def rim(points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a convex outline at `margin` from the points, and the point that each is nearest to."""

    directions = np.exp(2j * np.pi * np.arange(12) / 12)
    candidates = as_points((as_complex(points)[:, None] + margin * directions).ravel())
    corners = scipy.spatial.ConvexHull(candidates).vertices
    return candidates[corners], corners // len(directions)


def piecewise_affine(points: np.ndarray, pixels: np.ndarray, margin: float) -> np.ndarray:
    """Barycentric weights in a Delaunay mesh. The mesh reaches a rim, whose corners move with their nearest points."""

    corners, owners = rim(points, margin)
    mesh = scipy.spatial.Delaunay(np.concatenate([points, corners]))
    triangles = mesh.find_simplex(pixels, tol=1e-6)
    maps = mesh.transform[triangles]
    shares = np.einsum("pij,pj->ip", maps[:, :2], pixels - maps[:, 2])
    landmarks = np.concatenate([np.arange(len(points)), owners])[mesh.simplices[triangles].T]
    weights = np.zeros((len(points), len(pixels)))
    np.add.at(weights, (landmarks, np.arange(len(pixels))), [*shares, 1 - shares.sum(0)])
    return weights


def thin_plate_spline(points: np.ndarray, pixels: np.ndarray, margin: float) -> np.ndarray:
    """The weights of the interpolant that bends least (Bookstein, 1989). It reaches any margin as it is."""

    def terms(places: np.ndarray) -> np.ndarray:
        squares = abs(as_complex(points)[:, None] - as_complex(places)) ** 2
        return np.vstack([squares * np.log(squares + 1e-300), np.ones(len(places)), places.T])

    at_points = terms(points)
    system = np.hstack([at_points, np.vstack([at_points[-3:].T, np.zeros((3, 3))])])
    # Points may coincide or lie on one line, so the system may be singular.
    return np.linalg.pinv(system, 1e-10, hermitian=True)[: len(points)] @ terms(pixels)


WARPS = {"piecewise": piecewise_affine, "spline": thin_plate_spline}
