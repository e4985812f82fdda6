import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from lineament.shapes.ppca import fit_ppca, fit_ppca_em


def samples(count, length, noise=0.3):
    rng = np.random.default_rng(0)
    signal = rng.normal(0, (3, 2, 1), (count, 3)) @ rng.normal(size=(3, length))
    return signal + rng.normal(size=length) * 5 + rng.normal(0, noise, (count, length))


def covariance(model):
    return model.modes.T * model.variances @ model.modes + model.noise * np.eye(len(model.mean))


@pytest.mark.parametrize("shape", [(60, 10), (15, 40)])
def test_noise_estimates_spread_the_discarded_eigenvalues(shape):
    data = samples(*shape)
    discarded = np.linalg.eigvalsh(np.cov(data.T, bias=True))[:-3].sum()
    assert fit_ppca(data, 3).noise == pytest.approx(discarded / (shape[1] - 3))
    assert fit_ppca(data, 3, "samples").noise == pytest.approx(discarded / (min(shape) - 3))


@pytest.mark.parametrize("noise", ["likelihood", "samples"])
@pytest.mark.parametrize("shape", [(60, 10), (15, 40)])
def test_em_reaches_the_closed_form(shape, noise):
    data = samples(*shape)
    closed, em = fit_ppca(data, 3, noise), fit_ppca_em(data, 3, noise)
    assert em.noise == pytest.approx(closed.noise, rel=1e-6)
    assert em.mean == pytest.approx(closed.mean)
    assert em.modes @ em.modes.T == pytest.approx(np.eye(3), abs=1e-9)
    assert covariance(em) == pytest.approx(covariance(closed), abs=1e-5)


def test_em_with_gaps_maximises_the_likelihood_of_what_was_seen():
    data = samples(40, 5, noise=1.0)
    data[np.random.default_rng(1).random(data.shape) < 0.2] = np.nan
    patterns, which = np.unique(~np.isnan(data), axis=0, return_inverse=True)

    def cost(values):
        mean, loadings = values[:5], values[5:15].reshape(2, 5)
        spread = loadings.T @ loadings + np.exp(values[15]) * np.eye(5)
        return -sum(
            multivariate_normal.logpdf(data[which.ravel() == i][:, seen], mean[seen], spread[seen][:, seen]).sum()
            for i, seen in enumerate(patterns)
        )

    em = fit_ppca_em(data, 2)
    found = np.concatenate([em.mean, (np.sqrt(em.variances)[:, None] * em.modes).ravel(), [np.log(em.noise)]])
    assert minimize(cost, found, options={"maxiter": 3}).fun == pytest.approx(cost(found), abs=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [0, 2, 50])
def test_em_takes_empty_rows_empty_columns_and_noiseless_data(dtype, count):
    data = samples(12, 8, noise=0).astype(dtype)
    data[3] = data[:, 5] = np.nan
    for values in (data, data * 0):
        model = fit_ppca_em(values, count, iterations=50)
        assert all(np.isfinite(part).all() for part in model)
        assert model.noise > 0 and len(model.modes) <= min(count, 7)
