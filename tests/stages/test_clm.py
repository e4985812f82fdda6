"""The update of a belief by measured points, DBASM's prior, and the methods that are made of them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

import lineament as lm
from lineament.evaluation.errors import measure
from lineament.imaging.workspace import Workspace
from lineament.methods import settings_of
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import linear_part, transform
from lineament.stages.clm.detectors import ResponseMaps
from lineament.stages.clm.learning import learn_detectors, learn_regressions
from lineament.stages.clm.stage import ANCHOR, CLAMP, diffuse
from lineament.stages.stage import run_stages
from lineament.training.preparation import prepare

POSE = 70.0, 25.0, 80.0, 90.0
DBASM = settings_of("dbasm")
SEARCHES = ["dbasm", "asm", "cqf", "bclm", "scms"]


@pytest.fixture(scope="module")
def examples(train_set):
    return prepare(train_set, copies=False)


@pytest.fixture(scope="module")
def dbasm(train_set, brief_detector):
    return lm.train(train_set, "dbasm", sizes="20,40", modes="2,4", jobs=1)


@pytest.fixture(scope="module")
def detectors(examples):
    return [learn_detectors(examples, "orientation", size) for size in DBASM.sizes]


@pytest.fixture(scope="module")
def regressions(examples, detectors):
    return learn_regressions(examples, detectors, settings_of("drmf").modes)


def positive(rng, *shape):
    roots = rng.normal(size=(*shape, shape[-1] + 2))
    return roots @ roots.swapaxes(-1, -2)


def some_belief(model, rng, modes=3):
    points = transform(POSE, model.shape(rng.normal(0, np.sqrt(model.variances[:modes]))))
    return Belief(model, points, 100 * positive(rng, 4 + modes), 1e-5 * positive(rng, 12, 2))


def basis_in_pixels(model, count):
    return np.kron(np.eye(12), linear_part(POSE)) @ model.basis[:count].T


def error(stages, examples, test_set):
    model, shapes = examples.shape_model, []
    for sample in test_set:
        start = Belief.around(model, examples.placement.starts(sample.box)[0])
        shapes.append(run_stages(stages, Workspace(sample.image), start).points)
    return measure(shapes, test_set.points).mean


@pytest.mark.parametrize("seed", range(4))
def test_observing_is_the_kalman_update(examples, seed):
    rng, linear = np.random.default_rng(seed), linear_part(POSE)
    belief = some_belief(examples.shape_model, rng)
    targets, precisions = belief.points + rng.normal(0, 3, (12, 2)), positive(rng, 12, 2)
    seen = np.arange(12) >= 2 * seed
    precisions[~seen], targets[:seed] = 0, np.nan
    after = belief.observe(targets, precisions)

    # The state is the parameters, then every point's residual.
    to_points = np.hstack([basis_in_pixels(belief.shape_model, 7), np.kron(np.eye(12), linear)])
    prior, sensor = block_diag(np.linalg.inv(belief.precision), *belief.residual), to_points[np.repeat(seen, 2)]
    gain = prior @ sensor.T @ np.linalg.inv(sensor @ prior @ sensor.T + block_diag(*np.linalg.inv(precisions[seen])))
    posterior = prior - gain @ sensor @ prior
    moves = to_points @ gain @ (targets - belief.points)[seen].ravel()
    np.testing.assert_allclose(after.points, belief.points + moves.reshape(-1, 2), atol=1e-8)
    np.testing.assert_allclose(np.linalg.inv(after.precision), posterior[:7, :7], atol=1e-12)
    # The residuals' covariances are those given the parameters.
    given = np.linalg.inv(np.linalg.inv(posterior)[7:, 7:])
    np.testing.assert_allclose(block_diag(*after.residual), given, atol=1e-12)


def test_a_measurement_of_other_points_is_refused(examples):
    belief = some_belief(examples.shape_model, np.random.default_rng(0))
    with pytest.raises(ValueError, match="12 points"):
        belief.observe(belief.points[:5], belief.residual[:5])


@pytest.mark.parametrize("size", [4, 7, 11])
def test_diffusion_adds_noise_to_the_covariance(size):
    rng = np.random.default_rng(size)
    precision, noise = positive(rng, 7), rng.random(size)
    covariance = np.pad(np.linalg.inv(precision), (0, 4))[:size, :size] + np.diag(noise)
    np.testing.assert_allclose(diffuse(precision, noise), np.linalg.inv(covariance), atol=1e-10)


@pytest.mark.parametrize("shape_prior", ["none", "anchored"])
@pytest.mark.parametrize("dynamics", ["first-order", "second-order"])
def test_an_iteration_is_a_kalman_filters_step(examples, detectors, dynamics, shape_prior):
    model, rng = examples.shape_model, np.random.default_rng(5)
    settings = replace(DBASM, dynamics=dynamics, shape_prior=shape_prior, dynamic_noise=0.01)
    belief = some_belief(model, rng)
    if shape_prior == "anchored":  # or its pull would turn the frame in which the filter below is linear
        belief.precision[:4, 4:] = belief.precision[4:, :4] = 0
    vague = Belief.around(model, belief.points, 3)._replace(residual=np.zeros((12, 2, 2)))
    targets, precisions = belief.points + rng.normal(0, 3, (12, 2)), positive(rng, 12, 2)
    after = settings.searches(detectors)[0].predict(belief, vague).observe(targets, precisions)

    variances, basis = 1 / vague.precision.diagonal(), basis_in_pixels(model, 7)
    prior = np.diag(variances + 12 * 0.01**2) + (dynamics == "second-order") * np.linalg.inv(belief.precision)
    sensor, noise, surprise = basis, block_diag(*np.linalg.inv(precisions)), (targets - belief.points).ravel()
    if shape_prior == "anchored":  # a measurement that the modes' weights are zero
        sensor, noise = np.vstack([sensor, np.eye(7)[4:]]), block_diag(noise, np.diag(variances[4:] / ANCHOR))
        surprise = np.concatenate([surprise, -model.weights(belief.points)[:3]])
    gain = prior @ sensor.T @ np.linalg.inv(sensor @ prior @ sensor.T + noise)
    np.testing.assert_allclose(after.points, belief.points + (basis @ gain @ surprise).reshape(-1, 2), atol=1e-8)
    np.testing.assert_allclose(np.linalg.inv(after.precision), prior - gain @ sensor @ prior, atol=1e-11)


@pytest.mark.parametrize("weights", ["full", "isotropic", "equal"])
def test_measurements_are_in_the_images_pixels(detectors, weights):
    values = np.zeros((1, 16, 16), np.float32)
    values[0, [4, 6], [6, 10]] = 1
    turned = ResponseMaps(values, np.array([[10.0, 20.0]]), POSE)
    search = replace(DBASM, strategy="gr", weights=weights).searches(detectors)[0]
    targets, precisions = search.measure(turned, np.zeros((1, 2)), 5.0)
    full, linear = np.array([[4, 2], [2, 1]]) + np.eye(2) / 12, linear_part(POSE)
    covariance = {"full": full, "isotropic": np.sqrt(np.linalg.det(full)) * np.eye(2), "equal": 5 * np.eye(2)}[weights]
    np.testing.assert_allclose(targets, transform(POSE, np.array([[18, 25]])))
    np.testing.assert_allclose(np.linalg.inv(precisions[0]), linear @ covariance @ linear.T, rtol=1e-4, atol=1e-6)


def test_a_clamped_shape_stays_on_its_modes_and_within_their_limits(examples, detectors):
    model = examples.shape_model
    limits = CLAMP * np.sqrt(model.variances + model.noise)
    start = Belief.around(model, transform(POSE, model.shape(limits * 2)))
    after = settings_of("asm").searches(detectors)[0].apply(Workspace(np.zeros((160, 160), np.uint8)), start)
    np.testing.assert_allclose(after.points, transform(POSE, model.shape(limits[:3])), atol=1e-6)


@pytest.mark.parametrize("strategy", ["wpr", "gr", "kde"])
@pytest.mark.parametrize("method", SEARCHES)
def test_every_update_fits_with_every_strategy(examples, detectors, test_set, method, strategy):
    stages = replace(settings_of(method), strategy=strategy).searches(detectors)
    assert error(stages, examples, test_set) < min(0.02, error((), examples, test_set) / 3)


def test_grey_levels_fit(examples, test_set):
    stages = DBASM.searches([learn_detectors(examples, "ni", size) for size in DBASM.sizes])
    assert error(stages, examples, test_set) < 0.015


def test_regression_from_response_maps_fits(examples, regressions, test_set):
    assert error(regressions, examples, test_set) < 0.015


@pytest.mark.parametrize("method", [*SEARCHES, "drmf"])
@pytest.mark.parametrize("shift", [0, 5_000])
def test_with_nothing_to_see_a_belief_stays_finite_and_vague(examples, detectors, regressions, test_set, method, shift):
    stages = settings_of(method).searches(detectors) if method in SEARCHES else regressions
    image = test_set[0].image if shift else np.full((160, 160), 90, np.uint8)
    start = Belief.around(examples.shape_model, transform(POSE, examples.shape_model.mean) + shift)
    after = run_stages(stages, Workspace(image), start)
    assert np.isfinite(after.points).all()
    assert np.isfinite(after.covariance).all()
    if method in SEARCHES:
        np.testing.assert_allclose(after.points, start.points, atol=1e-6)
        assert (np.trace(after.covariance, 0, 1, 2) > (0.1 * np.hypot(*POSE[:2])) ** 2).all()


@pytest.mark.parametrize("method", ["dbasm", "drmf"])
def test_a_saved_model_fits_the_same_and_records_its_path(dbasm, regressions, test_set, tmp_path, method):
    model = dbasm if method == "dbasm" else replace(dbasm, fitter=replace(dbasm.fitter, stages=regressions))
    model.save(tmp_path / "local.lineament")
    loaded, sample = lm.load(tmp_path / "local.lineament"), test_set[0]
    fit = loaded.fit(sample.image, sample.box, path=True)
    np.testing.assert_array_equal(fit.points, model.fit(sample.image, sample.box).points)
    steps = [step for step in fit.path if step.stage in ("local search", "response regression")]
    assert len(steps) == {"dbasm": 6, "drmf": 4}[method]
    np.testing.assert_array_equal(steps[-1].points, fit.points)
    assert "MOSSE filters on orientation" in dict(loaded.describe())["Stage 1"]


def test_dbasm_is_sure_of_good_fits_and_holds_a_pin(dbasm, test_set):
    sample = test_set[1]
    assert dbasm.fit(sample.image, sample.box).confidence > 0.9
    pinned = dbasm.fit(sample.image, sample.box, pins={2: sample.points[2] + 2})
    np.testing.assert_allclose(pinned.points[2], sample.points[2] + 2)
    assert measure([pinned.points], [sample.points]).mean < 0.02


def test_a_map_glows_on_its_landmark(dbasm, test_set):
    sample = test_set[0]
    maps = lm.response_maps(dbasm, sample.image, sample.points + 1.5, level=1)
    cells = maps.to_cells(sample.points)
    np.testing.assert_allclose(maps.to_image(cells), sample.points)
    assert np.median(abs(np.argwhere(maps.values == maps.values.max((1, 2), keepdims=True))[:, :0:-1] - cells)) < 0.6

    # A white dot on the landmark shows where the picture puts it.
    dotted = np.zeros((160, 160), np.uint8)
    x, y = sample.points[4].round().astype(int)
    dotted[y, x] = 255
    dot, glow = (np.asarray(lm.draw_responses(dotted, maps, landmarks=chosen, side=200)).sum(2) for chosen in ([], [4]))
    places = [np.unravel_index(picture.argmax(), picture.shape) for picture in (dot, glow)]
    assert glow.max() > dot.max()
    assert np.hypot(*np.subtract(*places)) < 5


def test_response_maps_say_what_is_wrong(dbasm, model, test_set):
    image, points = test_set[0].image, test_set[0].points
    with pytest.raises(lm.LineamentError, match="has no local detectors"):
        lm.response_maps(model, image, points)
    with pytest.raises(lm.LineamentError, match="levels are 0 to 1"):
        lm.response_maps(dbasm, image, points, level=2)
    for wrong in points[:5], points * np.nan, "points":
        with pytest.raises(lm.LineamentError, match="all 12 points"):
            lm.response_maps(dbasm, image, wrong)
    with pytest.raises(lm.LineamentError, match="landmarks are 0 to 11"):
        lm.draw_responses(image, lm.response_maps(dbasm, image, points), landmarks=[12])


@pytest.mark.parametrize(
    "changes",
    [{"sizes": "4,9,9,9"}, {"modes": "3,6"}, {"kernel_variances": "2,0"}, {"dynamic_noise": "nan"}, {"features": "es"}],
)
def test_bad_settings_are_named(changes):
    with pytest.raises(lm.LineamentError, match=next(iter(changes))):
        settings_of("dbasm", **changes)
