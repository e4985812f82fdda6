from dataclasses import replace

import numpy as np
import pytest

from lineament.core.matrices import pad
from lineament.imaging.orientation import describe
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import align
from lineament.stages.logistic import fit_logistic
from lineament.stages.parts_aam.stage import part_cells
from lineament.stages.parts_aam.step import SystemTuple, solve_weighted


def test_the_texture_cost_is_that_of_the_dense_gaussian(model, test_set):
    appearance, sample = model.fitter.appearance, test_set[0]
    level, workspace, belief = (
        appearance.fine.texture,
        Workspace(sample.image),
        Belief.around(model.shape_model, sample.points.copy()),
    )
    grid = part_cells(workspace.source, belief.pose, belief.points, appearance.across, appearance.coarse.texture.side)
    descriptors = np.zeros(level.filters[:, 0].shape, np.float32)
    describe(grid, belief.points, level.side, descriptors.reshape(-1))
    residual = (np.einsum("ipd,id->ip", level.filters, descriptors) * level.units - level.mean).ravel()
    # Each stored mode has the squared length v / (v + 1), for its variance v over the noise's.
    modes = level.modes.astype(float)
    covariance = np.eye(len(residual)) + modes.T / (1 - (modes**2).sum(1)) @ modes
    scorer = replace(
        appearance, coarse=replace(appearance.coarse, iterations=0), fine=replace(appearance.fine, iterations=0)
    )
    cost = np.exp(scorer.assess(workspace, belief).diagnostics.log_texture_cost) * len(residual)
    assert cost == pytest.approx(residual @ np.linalg.solve(covariance, residual), rel=1e-3)


def test_the_appearance_alone_undoes_a_known_move(model, test_set):
    for sample in test_set[:5]:
        mean, size = model.shape_model.mean, size_of(sample.points)
        start = sample.points + 0.012 * size + (mean - align(sample.points, mean)) * 0.2 * size
        refined = model.fitter.appearance.apply(Workspace(sample.image), Belief.around(model.shape_model, start))
        assert abs(refined.points - sample.points).mean() < abs(start - sample.points).mean() / 3


def test_a_step_with_a_covered_point_solves_the_weighted_equations():
    rng, weights = np.random.default_rng(0), np.ones(8)
    hessian, prior = (root @ root.T for root in rng.normal(size=(2, 16, 16)))
    weights[3], force = 0.05, rng.normal(size=16)
    both = np.repeat(weights, 2)
    expected = np.linalg.solve(both[:, None] * hessian * both + prior + 3 * np.eye(16), force)
    gain = np.linalg.inv(hessian + prior + 3 * np.eye(16))
    step = solve_weighted(
        SystemTuple(pad(hessian), pad(prior), pad(gain), 1.0, 3.0), weights, force.astype(np.float32), 5
    )
    assert step == pytest.approx(expected, abs=1e-3)


def test_logistic_regression_recovers_known_odds():
    rng = np.random.default_rng(0)
    features = rng.normal(3, 2, (20_000, 2))
    labels = rng.random(20_000) < 1 / (1 + np.exp(-(features @ (1.0, -0.5) - 2)))
    assert fit_logistic(features, labels) == pytest.approx((1.0, -0.5, -2), abs=0.1)
