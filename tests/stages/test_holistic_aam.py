import dataclasses
import itertools
import pickle

import numpy as np
import pytest
from scipy.interpolate import LinearNDInterpolator, RBFInterpolator
from scipy.ndimage import map_coordinates
from scipy.stats import multivariate_normal

import lineament as lm
from lineament import textures
from lineament.evaluation.errors import measure
from lineament.evaluation.starts import sigma_noise_starts
from lineament.imaging.dense import FEATURES
from lineament.imaging.reference import reference_frame
from lineament.imaging.sampling import as_source
from lineament.imaging.warps import WARPS
from lineament.imaging.workspace import Workspace
from lineament.methods import settings_of
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import fit_poses, transform
from lineament.stages.holistic_aam.fitters import COMPOSITIONS, FITTERS, TextureCost
from lineament.stages.holistic_aam.recipe import AAMSettings
from lineament.training.preparation import prepare

SMALL = AAMSettings(sizes=(24, 48), texture_modes=(10,), restarts=0)
IDENTITY = (1.0, 0.0, 0.0, 0.0)


@pytest.fixture(scope="module")
def examples(train_set):
    return prepare(train_set, copies=False)


@pytest.fixture(scope="module")
def prob(train_set, brief_detector):
    return lm.train(train_set, "prob", sizes="24,48", jobs=1)


def stage_of(examples, **changes):
    settings = dataclasses.replace(SMALL, **changes)
    levels = tuple(settings.learn_level(examples, number) for number in range(len(settings.sizes)))
    return settings.assemble(examples, levels)


def fitted(stage, examples, image, start):
    return stage.apply(Workspace(image), Belief.around(examples.shape_model, start)).points


def tiny_level(examples, features="es", **changes):
    return stage_of(examples, sizes=(14,), features=features, shape_modes=(3,), **changes).levels[0]


def cost_of(level, examples, fitter, composition="forward"):
    maps = level.reader.maps(examples.sources[0], examples.shapes[0])
    return TextureCost(level, maps, FITTERS[fitter], COMPOSITIONS[composition])


def dense_jacobian(level, texture):
    frame = level.reader.frame
    return np.float64(level.reader.tangent(texture, frame.jacobian(frame.gradient(texture), level.motion)).T)


def dense_covariance(view):
    modes = np.float64(view.modes)
    return modes.T * view.variances @ modes + view.noise * np.eye(len(view.mean))


def test_warps_equal_scipys_interpolants():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.uniform(-0.4, 0.4, (12, 2)), np.array([(1, 1), (1, -1), (-1, 1), (-1, -1.1)]) / 2])
    pixels, moves = rng.uniform(-0.15, 0.15, (50, 2)), rng.normal(size=(16, 2))
    assert WARPS["spline"](points, pixels, 0.1).T @ moves == pytest.approx(RBFInterpolator(points, moves)(pixels))
    assert WARPS["piecewise"](points, pixels, 0.5).T @ moves == pytest.approx(
        LinearNDInterpolator(points, moves)(pixels)
    )


@pytest.mark.parametrize("warp", WARPS)
@pytest.mark.parametrize("mean", [[(-1, 0), (0, 0), (1, 0)], [(-0.5, -0.5), (-0.5, -0.5), (0.5, 0.5), (0.5, -0.5)]])
def test_points_on_a_line_or_in_one_place_still_make_a_frame(warp, mean):
    frame = reference_frame(np.array(mean, float), 8, 0.0, warp)
    assert frame.weights.sum(0) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("warp", WARPS)
def test_warping_is_bilinear_sampling_at_the_warped_places(examples, warp):
    frame = reference_frame(examples.shape_model.mean, 21, 0.1, warp)
    maps, points = np.random.default_rng(0).random((2, 200, 190), np.float32), examples.shapes[0]
    expected = [map_coordinates(plane, frame.places(points).T[::-1], order=1, mode="nearest") for plane in maps]
    assert frame.warp(maps, IDENTITY, points) == pytest.approx(np.ravel(expected), abs=1e-3)


def jacobian_mismatch(level, shape, steps):
    """The worst column's relative error, against finite differences along `steps` on smooth maps."""
    y, x = np.mgrid[:600, :600] / 200
    maps = np.float32([np.sin(2 * x + y), np.cos(x - 2 * y)])[: FEATURES[level.reader.features].channels], IDENTITY

    def texture(points):
        return level.reader.texture(maps, transform((200.0, 40.0, 300.0, 300.0), points))

    steps = steps.reshape(len(steps), -1, 2)
    numeric = np.array([texture(shape + 0.02 * step) - texture(shape - 0.02 * step) for step in steps]).T / 0.04
    errors = np.linalg.norm(dense_jacobian(level, texture(shape)) - numeric, axis=0)
    return (errors / np.linalg.norm(numeric, axis=0)).max()


@pytest.mark.parametrize(("warp", "features"), [("piecewise", "es"), ("spline", "es"), ("piecewise", "ni")])
def test_jacobians_equal_finite_differences(examples, warp, features):
    level = stage_of(examples, sizes=(120,), shape_modes=(3,), warp=warp, features=features).levels[0]
    assert jacobian_mismatch(level, examples.shape_model.mean, level.basis) < 0.02


def test_a_step_of_the_frame_is_composed_with_the_warp(examples):
    # Affine maps are closed under composition and a spline holds them, so for these modes composing is exact.
    level, mean = stage_of(examples, sizes=(120,), warp="spline", features="es").levels[0], examples.shape_model.mean
    pose = level.basis[:4]
    shears = np.linalg.qr(np.vstack([pose, (mean * (1, -1)).ravel(), mean[:, ::-1].ravel()]).T)[0].T[4:]
    level, weights = dataclasses.replace(level, basis=np.vstack([pose, shears])), np.array([0.3, -0.2])
    shape, carried = mean + (weights @ shears).reshape(-1, 2), np.eye(6) + level.composition @ weights
    assert jacobian_mismatch(level, shape, carried.T @ level.basis) < 0.02
    assert jacobian_mismatch(level, shape, level.basis) > 0.1


@pytest.mark.parametrize("features", ["es", "ni"])
@pytest.mark.parametrize("composition", COMPOSITIONS)
def test_the_fast_cost_and_step_equal_the_dense_gaussians(examples, features, composition):
    level, points = tiny_level(examples, features), examples.shapes[0] + 2
    cost, view = cost_of(level, examples, "prob", composition), level.views[0]
    texture, covariance = level.reader.texture(cost.maps, points), dense_covariance(view)
    found, residual = cost(points), texture - view.mean
    assert found.cost == pytest.approx(-multivariate_normal.logpdf(texture, view.mean, covariance), rel=1e-5)
    assert view.cost(texture) == pytest.approx(found.cost, rel=1e-5)

    noise = view.noise * np.linalg.solve(covariance, residual)
    jacobian = dense_jacobian(level, np.float32(texture - (1 - COMPOSITIONS[composition]) * noise))
    weighted = np.linalg.solve(covariance, jacobian).T
    assert found.hessian == pytest.approx(weighted @ jacobian, abs=1e-4 * found.hessian.max())
    assert found.information == pytest.approx(-weighted @ residual, abs=1e-4 * abs(found.information).max())


@pytest.mark.parametrize(("composition", "limit"), [("forward", "pic"), ("inverse", "aic"), ("symmetric", "aic")])
def test_prob_projects_out_as_its_prior_widens(examples, composition, limit):
    level, points = tiny_level(examples), examples.shapes[0] + 2

    def step(fitter, widening):
        view = dataclasses.replace(level.views[0], variances=level.views[0].variances * widening)
        found = cost_of(dataclasses.replace(level, views=(view,)), examples, fitter, composition)(points)
        return np.linalg.solve(found.hessian, found.information)

    gaps = [np.linalg.norm(step("prob", widening) - step(limit, 1)) for widening in (1, 1e2, 1e6)]
    assert gaps[0] > 10 * gaps[1] > 1000 * gaps[2]


def test_pic_takes_the_step_of_eq_11_and_sic_that_of_eq_13(examples):
    level, points = tiny_level(examples), examples.shapes[0] + 2
    view, sic = level.views[0], cost_of(level, examples, "sic", "inverse")
    residual, modes = level.reader.texture(sic.maps, points) - view.mean, np.float64(view.modes.T)
    jacobian = dense_jacobian(level, view.mean)
    found = cost_of(level, examples, "pic", "inverse")(points)
    expected = -np.linalg.pinv(jacobian - modes @ modes.T @ jacobian) @ residual
    assert np.linalg.solve(found.hessian, found.information) == pytest.approx(expected, abs=1e-5)

    weights = np.zeros(len(view.modes))
    for _ in range(2):
        jacobian = dense_jacobian(level, np.float32(view.mean + modes @ weights))
        joint = np.linalg.pinv(np.hstack([-jacobian, modes])) @ (residual - modes @ weights)
        found, weights = sic(points), weights + joint[len(level.basis) :]
        sic.stepped(step := np.linalg.solve(found.hessian, found.information))
        assert step == pytest.approx(joint[: len(step)], abs=1e-5)
        assert sic.weights == pytest.approx(weights, abs=1e-3)


def test_the_texture_posterior_is_eq_5(examples):
    level = tiny_level(examples)
    view, texture = level.views[0], level.reader.read(examples.sources[0], examples.shapes[0])
    roots = np.sqrt(view.variances)
    loadings = view.modes.T * roots
    inverse = np.linalg.inv(loadings.T @ loadings + view.noise * np.eye(len(roots)))
    weights, variances = view.posterior(texture)
    assert weights / roots == pytest.approx(inverse @ loadings.T @ (texture - view.mean), abs=1e-4)
    assert np.diag(variances / roots**2) == pytest.approx(view.noise * inverse, abs=1e-5)


@pytest.mark.parametrize(("features", "warp"), list(itertools.product(FEATURES, WARPS)))
def test_every_fitter_recovers_a_known_deformation(examples, test_set, features, warp):
    stage, truth = stage_of(examples, features=features, warp=warp, iterations=(25,), tolerance=0.02), test_set.points
    starts = sigma_noise_starts(examples.shape_model.mean, truth, 2, draws=1)[:, 0]
    assert measure(starts[:6], truth[:6]).mean > 0.04
    for fitter, composition in itertools.product(FITTERS, COMPOSITIONS):
        chosen = dataclasses.replace(stage, fitter=fitter, composition=composition)
        found = [fitted(chosen, examples, test_set[i].image, starts[i]) for i in range(6)]
        assert measure(found, truth[:6]).median < 0.01, (fitter, composition)


def test_restarts_rescue_starts_that_are_too_far(examples, test_set):
    stage, model = stage_of(examples, restarts=4), examples.shape_model
    factors, shifts = fit_poses(model.mean, test_set.points)
    away = model.mean - 1.5 * (stage.restarts[0] @ stage.levels[0].basis).reshape(-1, 2)
    starts = [transform((f.real, f.imag, s.real, s.imag), away) for f, s in zip(factors.flat, shifts.flat, strict=True)]

    def failed(stage):
        found = [fitted(stage, examples, sample.image, start) for sample, start in zip(test_set, starts, strict=True)]
        return measure(found, test_set.points).failed

    assert failed(stage) <= 0.1 < 0.3 <= failed(dataclasses.replace(stage, restarts=stage.restarts[:0]))


def test_a_mixture_chooses_the_view_that_explains_the_object(examples):
    # The objects of one view are negatives, which one Gaussian's mean cannot look like.
    is_second = (weights := examples.shape_model.weights(examples.shapes)[:, 0]) > np.median(weights)
    images = [255 - image if second else image for image, second in zip(examples.images, is_second, strict=True)]
    mixed = dataclasses.replace(examples, images=images)
    stage = stage_of(mixed, features="ni", views=2)
    level, image, shape = stage.levels[-1], examples.images[0], examples.shapes[0]
    for view, pixels in enumerate([image, 255 - image]):
        assert level.likeliest_view(level.reader.read(as_source(pixels), shape)) == view
        assert measure([fitted(stage, examples, pixels, shape + 3)], [shape]).mean < 0.01


def test_em_leaves_out_what_is_off_the_image(examples):
    edges = examples.shapes[:, :, 0].mean(1).astype(int)
    halves = [image[:, : edges[i]].copy() if i % 3 == 0 else image for i, image in enumerate(examples.images)]
    cut, whole = dataclasses.replace(examples, images=halves), tiny_level(examples).views[0].mean
    closed, em = (tiny_level(cut, estimator=estimator).views[0].mean for estimator in ("closed", "em"))
    assert np.linalg.norm(em - whole) < 0.4 * np.linalg.norm(closed - whole)


@pytest.mark.parametrize("features", FEATURES)
def test_features_ignore_the_range_of_grey_levels(examples, features):
    reader, image = tiny_level(examples, features).reader, examples.images[0]
    plain = reader.read(as_source(image), examples.shapes[0])
    for other in (image.astype(np.uint16) * 200 + 1000, image * np.float32(1e-9), image * np.float32(1e20)):
        assert reader.read(as_source(other), examples.shapes[0]) == pytest.approx(plain, abs=2e-3)


def bad_cases(sample):
    truth, rng = sample.points, np.random.default_rng(0)
    flat = np.full_like(sample.image, 77)
    return [(flat, truth), (flat * 0, truth), (flat[:2, :2], truth), (sample.image, truth + 1e6)] + [
        (sample.image, start) for start in (truth * 0 + 20, truth * (1, 0), rng.permutation(truth), truth * 1e4)
    ]


@pytest.mark.parametrize("features", FEATURES)
def test_every_fitter_stays_finite_on_flat_images_and_degenerate_starts(examples, test_set, features):
    stage = stage_of(examples, features=features, restarts=2)
    for fitter, composition in itertools.product(FITTERS, ("forward", "inverse")):
        chosen = dataclasses.replace(stage, fitter=fitter, composition=composition, backtrack=fitter == "aic")
        for image, start in bad_cases(test_set[0]):
            belief = chosen.apply(Workspace(np.ascontiguousarray(image)), Belief.around(examples.shape_model, start))
            assert np.isfinite(belief.points).all() and np.isfinite(belief.covariance).all()


@pytest.mark.parametrize(
    "changes",
    [{"texture_modes": 0}, {"shape_modes": 0}, {"sizes": 30}, {"estimator": "em"}, {"warp": "spline", "restarts": 16}],
)
@pytest.mark.parametrize("oddity", ["on a line", "all alike", "unlabelled points"])
def test_the_least_of_training_sets_gives_a_stage_that_stays_near(train_set, oddity, changes):
    samples = list(train_set[:5])
    if oddity == "on a line":
        samples = [lm.Sample(sample.image, np.linspace(*sample.points[[0, 6]], 3)) for sample in samples]
    elif oddity == "all alike":
        samples = samples[:1] * 5
    else:
        samples[1] = lm.Sample(samples[1].image, np.where(np.arange(12)[:, None] < 4, np.nan, samples[1].points))
    few = prepare(lm.Dataset(samples), copies=False)
    (stage,) = settings_of("prob", **{"sizes": "24,40", **changes}).learn(few).stages
    assert measure([fitted(stage, few, few.images[0], few.shapes[0] + 2)], few.shapes[:1]).mean < 0.05


def test_a_pin_holds_and_the_rest_still_fit(prob, test_set):
    sample = test_set[0]
    fit = prob.fit(sample.image, sample.box, pins={3: sample.points[3] + 1})
    assert fit.points[3] == pytest.approx(sample.points[3] + 1)
    assert measure([fit.points], [sample.points]).mean < 0.01


def test_a_fit_that_went_wrong_has_low_confidence(prob, test_set):
    for number, (image, start) in enumerate(bad_cases(test_set[0])):
        fit = prob.fit(image, start=start)
        assert np.isfinite(fit.points).all() and np.isfinite(fit.covariance).all()
        is_right = number > 2 and measure([fit.points], [test_set[0].points]).mean < 0.05
        assert is_right or fit.confidence < 0.1, number


def test_a_trained_model_fits_and_survives_a_file_and_a_pickle(prob, test_set, tmp_path):
    fits = [prob.fit(sample.image, sample.box) for sample in test_set]
    assert measure([fit.points for fit in fits], test_set.points).mean < 0.005
    assert np.median([fit.confidence for fit in fits]) > 0.8
    prob.save(tmp_path / "prob.lineament")
    for copy in (lm.load(tmp_path / "prob.lineament"), pickle.loads(pickle.dumps(prob))):
        assert (copy.fit(test_set[0].image, test_set[0].box).points == fits[0].points).all()


def test_a_path_runs_through_the_levels_and_changes_nothing(prob, test_set):
    sample = test_set[0]
    fit = prob.fit(sample.image, sample.box, path=True)
    assert (fit.points == prob.fit(sample.image, sample.box).points).all()
    ends = [step for step in fit.path if step.stage.startswith("prob") and step.stop]
    assert [(step.stage, step.stop) for step in ends] == [(f"prob, level {n}", "converged") for n in (1, 2)]
    assert ends[0].cost < fit.path[1].cost and (ends[1].points == fit.points).all()


def test_the_reconstruction_looks_like_the_object(prob, test_set):
    sample = test_set[0]
    fit = prob.fit(sample.image, sample.box)
    posterior = textures.texture_posterior(prob, sample.image, fit)
    inside = ~np.isnan(posterior.observed)
    assert np.corrcoef(posterior.observed[inside], posterior.reconstructed[inside])[0, 1] > 0.9
    elsewhere = dataclasses.replace(fit, points=fit.points + 5)
    assert textures.texture_posterior(prob, sample.image, elsewhere).log_likelihood < posterior.log_likelihood
    picture = np.array(textures.reconstruct(prob, sample.image, fit))
    changed = (picture != sample.image).any(2)
    assert 0.15 < changed.mean() < 0.5
    assert np.corrcoef(picture[changed].mean(1), sample.image[changed].mean(1))[0, 1] > 0.7
    off = dataclasses.replace(fit, points=fit.points + 1000)
    assert (np.array(textures.reconstruct(prob, sample.image, off)) == sample.image).all()


def test_modes_are_drawn_at_three_deviations(prob):
    shapes = textures.draw_shape_modes(prob, 2).axes[4].lines[-1].get_xydata()
    assert prob.shape_model.weights(shapes)[0] == pytest.approx(3 * np.sqrt(prob.shape_model.variances[0]))
    pictures = [panel.images[0].get_array() for panel in textures.draw_texture_modes(prob, 2).axes]
    assert (pictures[2] == pictures[3]).all() and not (pictures[0] == pictures[1]).all()


def test_textures_refuse_what_they_cannot_show(prob, model, test_set):
    for call, words in [
        (lambda: textures.draw_texture_modes(model), "no whole-object texture"),
        (lambda: textures.draw_texture_modes(prob, level=2), "no level 2"),
        (lambda: textures.draw_texture_modes(prob, view=1), "no view 1"),
        (lambda: textures.reconstruct(prob, test_set[0].image, lm.Fit.missing(12)), "a fit that found"),
    ]:
        with pytest.raises(lm.LineamentError, match=words):
            call()


@pytest.mark.parametrize("change", [{"sizes": "4"}, {"sizes": ()}, {"margins": "nan"}, {"views": 0}, {"refresh": 0}])
def test_bad_settings_are_named(change):
    with pytest.raises(lm.LineamentError, match=next(iter(change))):
        settings_of("prob", **change)


def test_settings_spread_over_any_number_of_levels_and_views_need_objects(examples):
    five = settings_of("aic", sizes="20,30,40,50,60", shape_modes="2,10")
    assert [five.at(level, five.shape_modes) for level in range(5)] == [2, 4, 6, 8, 10]
    with pytest.raises(lm.LineamentError, match="too few objects for 9 views"):
        settings_of("prob", views=9).learn(examples)


def test_sigma_noise_starts_are_upright_and_as_noisy_as_asked(examples):
    mean = examples.shape_model.mean
    truth = transform((240.0, 180.0, 50.0, 60.0), mean)[None]
    assert sigma_noise_starts(mean, truth, 0)[0, 0] == pytest.approx(300 * mean + (50, 60))
    triangle = np.array([(-0.5, -1 / 3), (0.5, -1 / 3), (0, 2 / 3)])
    starts = sigma_noise_starts(triangle, [300 * triangle], 4, draws=4000)[0]
    assert starts.mean(1).std(0) == pytest.approx(8 / np.sqrt(3), rel=0.05)
    assert fit_poses(triangle, starts)[0].imag == pytest.approx(0, abs=1e-9)
    assert size_of(starts).std() == pytest.approx(8 / np.linalg.norm(triangle), rel=0.05)
