import numpy as np

from lineament.stages.ridge import CrossValidatedRidge


def test_a_fold_is_predicted_by_the_dense_solution_without_it():
    rng = np.random.default_rng(0)
    design, targets = rng.standard_normal((60, 7), np.float32), rng.standard_normal((60, 3), np.float32)
    folds = np.arange(60) % 4
    predicted = CrossValidatedRidge(design, targets, folds, jobs=2).predict(2.5, design, folds)
    rows = np.vstack([design[folds != 1], np.sqrt(2.5) * np.eye(7)])
    weights = np.linalg.lstsq(rows, np.vstack([targets[folds != 1], np.zeros((7, 3))]))[0]
    np.testing.assert_allclose(predicted[folds == 1], design[folds == 1] @ weights, atol=1e-5)
