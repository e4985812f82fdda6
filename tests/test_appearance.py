from dataclasses import replace

import numpy as np
import pytest

from lineament.imaging.orientation import describe
from lineament.imaging.projection import pad
from lineament.imaging.workspace import Workspace
from lineament.shapes.similarity import align, size_of
from lineament.stages.appearance import _solve, view_parts
from lineament.stages.logistic import fit_logistic


def test_the_evidence_is_the_dense_gaussian_log_density(model, test_set):
    appearance, sample = model.fitter.appearance, test_set[0]
    parts, workspace, belief = appearance.fine.parts, Workspace(sample.image), model.fitter.begin(sample.points.copy())
    view = view_parts(workspace.source, belief.pose, belief.points, appearance.across, appearance.coarse.parts.side)
    descriptors = np.zeros(parts.filters[:, 0].shape, np.float32)
    describe(view, belief.points, parts.side, descriptors.reshape(-1))
    residual = (np.einsum("ipd,id->ip", parts.filters, descriptors) * parts.terms[0] - parts.terms[1]).ravel()
    # Each stored mode has the squared length v / (v + 1), for its variance v over the noise's.
    modes = parts.modes.astype(float)
    covariance = np.eye(len(residual)) + modes.T / (1 - (modes**2).sum(1)) @ modes
    judge = replace(
        appearance, coarse=replace(appearance.coarse, iterations=0), fine=replace(appearance.fine, iterations=0)
    )
    evidence = judge.apply(workspace, belief).evidence
    assert evidence == pytest.approx(-residual @ np.linalg.solve(covariance, residual) / 2, rel=1e-3)


def test_the_appearance_alone_undoes_a_known_move(model, test_set):
    for sample in test_set[:5]:
        mean, size = model.shape_model.mean, size_of(sample.points)
        start = sample.points + 0.012 * size + (mean - align(sample.points, mean)) * 0.2 * size
        refined = model.fitter.appearance.apply(Workspace(sample.image), model.fitter.begin(start))
        assert abs(refined.points - sample.points).mean() < abs(start - sample.points).mean() / 3


def test_a_step_with_a_covered_point_solves_the_weighted_equations():
    rng, weights = np.random.default_rng(0), np.ones((2, 8))
    hessian, prior = (root @ root.T for root in rng.normal(size=(2, 16, 16)))
    weights[1, 3], force = 0.05, rng.normal(size=16)
    both = np.repeat(weights[1], 2)
    expected = np.linalg.solve(both[:, None] * hessian * both + prior + 3 * np.eye(16), force)
    gain = np.linalg.inv(hessian + prior + 3 * np.eye(16))
    step = _solve(pad(hessian), pad(prior), pad(gain), 3.0, weights, force.astype(np.float32), 5)
    assert step == pytest.approx(expected, abs=1e-3)


def test_logistic_regression_recovers_known_odds():
    rng = np.random.default_rng(0)
    features = rng.normal(3, 2, (20_000, 2))
    labels = rng.random(20_000) < 1 / (1 + np.exp(-(features @ (1.0, -0.5) - 2)))
    assert fit_logistic(features, labels) == pytest.approx((1.0, -0.5, -2), abs=0.1)
