import numpy as np
import pytest

from lineament.shapes.belief import Belief
from lineament.shapes.shape_model import learn_shape_model
from lineament.stages.gauss_newton import Linearisation, StepControl, descend

MODES = 3
COUNT = 4 + MODES


@pytest.fixture(scope="module")
def belief(train_set):
    model = learn_shape_model(train_set.points)
    return Belief.around(model, model.shape(np.array([0.1, -0.05, 0.02])), MODES)


def bowl(belief, shift, hessian=1e6):
    """The cost of being away from the shifted belief. Its true Hessian is 1e6."""
    basis = belief.shape_model.basis[:COUNT]

    def linearise(points):
        away = basis @ (belief.points + shift - points).ravel()
        return Linearisation(1e6 * away @ away / 2, np.eye(COUNT) * hessian, 1e6 * away)

    return linearise


@pytest.mark.parametrize("bend", [0, 1])
def test_a_step_is_the_dense_solution_with_both_priors(belief, bend):
    rng, model = np.random.default_rng(0), belief.shape_model
    root, information = rng.normal(0, 10, (COUNT, COUNT)), rng.normal(0, 10, COUNT)
    composition, basis = bend * rng.normal(size=(COUNT, COUNT, MODES)), model.basis[:COUNT]
    start = model.shape(np.array([0.2, 0.1, -0.1]))
    steps = []
    result = descend(
        lambda _: Linearisation(0.0, root @ root.T, information),
        belief,
        iterations=1,
        shape_prior=2.0,
        start=start,
        stepped=steps.append,
        **({"composition": composition} if bend else {}),
    )
    carried = np.eye(COUNT) + composition @ [0.2, 0.1, -0.1]
    back, stiffness = np.linalg.inv(carried), np.diag(np.r_[np.zeros(4), 2 / model.variances[:MODES]])
    pull = belief.precision @ basis @ (belief.points - start).ravel() - stiffness @ basis @ start.ravel()
    step = np.linalg.solve(back.T @ root @ root.T @ back + belief.precision + stiffness, back.T @ information + pull)
    assert result.points == pytest.approx(start + (step @ basis).reshape(-1, 2))
    assert carried @ steps[0] == pytest.approx(step)


def test_long_steps_are_shortened_and_the_path_says_why_it_ends(belief):
    options = {"tolerance": 1e-4, "control": StepControl(longest=0.1)}
    path, short = [], []
    result = descend(bowl(belief, (0.35, 0)), belief, iterations=20, path=path, **options)
    descend(bowl(belief, (0.35, 0)), belief, iterations=2, path=short, **options)
    assert np.diff([step.points[:, 0].mean() for step in path[:5]]) == pytest.approx([0.1, 0.1, 0.1, 0.05], abs=1e-3)
    assert (path[-1].stop, short[-1].stop) == ("converged", "iteration limit")
    assert (path[-1].points == result.points).all() and path[-1].cost < path[0].cost / 1e4


def test_backtracking_tames_a_hessian_that_is_too_small(belief):
    def miss(backtrack):
        control = StepControl(backtrack=backtrack)
        result = descend(bowl(belief, (0.01, 0), hessian=4e5), belief, iterations=16, control=control)
        return abs(result.points - belief.points - (0.01, 0)).max()

    assert miss(True) < 1e-3 < 0.1 < miss(False)
