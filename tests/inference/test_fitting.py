import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament import synthetic
from lineament.evaluation.following import follow_moves
from lineament.imaging.clutter import clutter
from lineament.shapes.boxes import size_of


def error(fit, truth):
    return np.linalg.norm(fit.points - truth, axis=1).mean() / size_of(truth)


def paste(canvas, sample, corner, scale=1.0):
    side = round(160 * scale)
    canvas.paste(Image.fromarray(sample.image).resize((side, side)), corner)
    return (sample.points + 0.5) * side / 160 - 0.5 + corner


def background(width, height):
    return Image.fromarray(clutter(width, height, np.random.default_rng(5))).convert("RGB")


@pytest.mark.parametrize("how", ["box", "start", "nothing"])
def test_new_objects_are_fitted(model, test_set, how):
    for sample in test_set:
        given = {"box": {"box": sample.box}, "start": {"start": sample.points + 6}, "nothing": {}}[how]
        fit = model.fit(sample.image, **given)
        assert error(fit, sample.points) < 0.005
        assert fit.confidence > 0.9
        assert not fit.hidden.any()


def test_a_far_box_is_rescued_by_restarts_and_by_a_search_near_it(model, test_set):
    def failures(model):
        boxes = [np.add(sample.box, size_of(sample.points) * np.array([0.4, 0, 0.4, 0])) for sample in test_set]
        return sum(error(model.fit(s.image, box), s.points) > 0.05 for s, box in zip(test_set, boxes, strict=True))

    plain = dataclasses.replace(model, fitter=dataclasses.replace(model.fitter, restarts=False))
    blind = dataclasses.replace(model.detector, least_score=100.0)
    assert (
        failures(dataclasses.replace(model, detector=blind)) <= 1 < failures(dataclasses.replace(plain, detector=blind))
    )
    assert failures(plain) <= 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(np.uint16) * 16 + 1000,
        lambda image: image / 255,
        lambda image: image * 1e-9,
        lambda image: image.astype(np.float32),
        lambda image: Image.fromarray(image).convert("RGBA"),
        np.asfortranarray,
    ],
)
def test_depth_range_and_layout_do_not_matter(model, test_set, convert):
    sample = test_set[0]
    for box in (sample.box, None):
        plain, other = model.fit(sample.image, box), model.fit(convert(sample.image), box)
        assert np.allclose(other.points, plain.points, atol=0.01)
        assert np.allclose(other.covariance, plain.covariance, rtol=0.02, atol=1e-4)


def test_a_large_jpeg_is_fitted_in_its_own_pixels(model, test_set, tmp_path):
    canvas = background(300, 200).resize((3000, 2000))
    truth = paste(canvas, test_set[0], (700, 300), 9)
    canvas.save(tmp_path / "large.jpg", quality=92)
    box = *truth.min(0), *truth.max(0)
    fits = model.fit(tmp_path / "large.jpg", box), model.fit(tmp_path / "large.jpg"), model.fit(canvas, box)
    assert max(error(fit, truth) for fit in fits) < 0.004
    assert np.allclose(np.trace(fits[0].covariance, 0, 1, 2), np.trace(fits[2].covariance, 0, 1, 2), rtol=0.5)
    pinned = model.fit(tmp_path / "large.jpg", box, pins={3: truth[3] + 5})
    assert pinned.points[3] == pytest.approx(truth[3] + 5)


def test_points_may_lie_outside_the_image(model, test_set):
    sample = test_set[1]
    cut = int(sample.points[:, 0].min()) + 10
    fit = model.fit(sample.image[:, cut:], np.subtract(sample.box, (cut, 0, cut, 0)))
    assert fit.points[:, 0].min() < -5
    assert error(fit, sample.points - (cut, 0)) < 0.02


def test_every_object_is_found_at_any_size(model, test_set):
    canvas = background(900, 600)
    places = [((10, 20), 0.6), ((500, 30), 1.0), ((60, 200), 2.3), ((700, 400), 0.8)]
    truths = [paste(canvas, sample, *place) for sample, place in zip(test_set, places, strict=False)]
    fits = model.find(canvas)
    assert len(fits) == 4
    assert all(min(error(fit, truth) for fit in fits) < 0.01 for truth in truths)
    assert [fit.confidence for fit in fits] == sorted((fit.confidence for fit in fits), reverse=True)


def test_a_small_object_in_a_large_image_is_still_the_best(model, test_set):
    canvas = background(1400, 1200)
    truth = paste(canvas, test_set[0], (900, 200), 0.8)
    assert error(model.fit(canvas), truth) < 0.01


BLANKS = {
    "flat": np.full((160, 160), 90, np.uint8),
    "noise": np.random.default_rng(0).integers(256, size=(160, 160, 3), dtype=np.uint8),
    "clutter": clutter(400, 300, np.random.default_rng(9)),
    "not a number": np.full((160, 160), np.nan, np.float32),
    "sliver": np.zeros((2, 300), np.uint8),
}


@pytest.mark.parametrize("name", BLANKS)
def test_an_image_without_the_object_gives_none(model, name):
    assert model.find(BLANKS[name]) == []
    fit = model.fit(BLANKS[name])
    assert (fit.found, fit.confidence) == (False, 0)
    assert np.isnan(fit.points).all()
    boxed = model.fit(BLANKS[name], (30, 0, 130, 110))
    assert boxed.confidence < 0.2
    assert np.isfinite(boxed.points).all()
    assert np.isfinite(boxed.covariance).all()


def test_a_degenerate_start_gives_a_finite_doubtful_fit(model, test_set):
    for start in (np.zeros((12, 2)), np.linspace((0, 0), (1e6, 1e6), 12)):
        fit = model.fit(test_set[0].image, start=start)
        assert np.isfinite(fit.points).all()
        assert fit.confidence < 0.2


def test_ellipses_hold_nine_points_in_ten(model):
    data = synthetic.objects(60, seed=3)
    fits = [model.fit(sample.image, sample.box) for sample in data]
    errors, covariances = [fit.points for fit in fits] - data.points, np.array([fit.covariance for fit in fits])
    distances = np.einsum("sia,siab,sib->si", errors, np.linalg.inv(covariances), errors)
    assert 0.83 < (distances < -2 * np.log(0.1)).mean() < 0.97


def test_a_covered_part_is_flagged_and_the_rest_stays_put(model, test_set):
    flagged, widened = [], []
    for number, sample in enumerate(test_set):
        x, y = sample.points[4].astype(int)
        image = sample.image.copy()
        piece = image[max(y - 18, 0) : y + 18, x - 18 : x + 18]
        piece[:] = clutter(*piece.shape[1::-1], np.random.default_rng(number))[..., None]
        clean, covered = model.fit(sample.image, sample.box), model.fit(image, sample.box)
        is_far = abs(sample.points - (x, y)).max(1) > 32
        assert np.linalg.norm(covered.points - clean.points, axis=1)[is_far].mean() < 0.5
        assert not covered.hidden[is_far].any()
        flagged.append(covered.hidden[4])
        widened.append(np.trace(covered.covariance[4]) / np.trace(clean.covariance[4]))
    assert np.mean(flagged) >= 0.8
    assert np.median(widened) > 3


@pytest.mark.parametrize("gain", [0.0, 1.0])
def test_pins_hold_and_move_the_other_points(model, test_set, gain):
    calibration = dataclasses.replace(model.fitter.calibration, pin_gain=gain)
    model = dataclasses.replace(model, fitter=dataclasses.replace(model.fitter, calibration=calibration))
    sample, pinned = test_set[0], [0, 3, 6, 9]
    pins = {index: sample.points[index] for index in pinned}
    free, held = model.fit(BLANKS["noise"], sample.box), model.fit(BLANKS["noise"], sample.box, pins=pins)
    assert (held.points[pinned] == sample.points[pinned]).all()
    assert error(held, sample.points) < min(error(free, sample.points) / 2, 0.04)
    assert np.trace(held.covariance, 0, 1, 2)[pinned].max() < 1e-3
    assert error(model.fit(sample.image, pins=pins), sample.points) < 0.005


def test_a_pin_chooses_among_objects(model, test_set):
    canvas = background(400, 200)
    truths = [paste(canvas, test_set[number], (200 * number, 20)) for number in range(2)]
    named = dataclasses.replace(model, names=tuple("abcdefghijkl"))
    for truth in truths:
        assert error(named.fit(canvas, pins={"c": truth[2]}), truth) < 0.005


def test_the_path_leads_to_the_result(model, test_set):
    sample = test_set[0]
    fit = model.fit(sample.image, sample.box, path=True)
    assert (fit.path[0].stage, fit.path[-1].stage) == ("start", "parts")
    assert fit.path[-1].stop in ("converged", "iteration limit")
    assert (fit.path[-1].points == fit.points).all()
    assert (model.fit(sample.image, sample.box).points == fit.points).all()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"box": (50, 50, 50, 90)}, "is empty"),
        ({"box": (500, 500, 600, 600)}, "off the image"),
        ({"box": (0, 0, np.nan, 5)}, "not in pixels"),
        ({"start": np.zeros((5, 2))}, r"\(12, 2\)"),
        ({"start": np.full((12, 2), np.nan)}, "finite"),
        ({"start": np.zeros((12, 2)), "box": (0, 0, 9, 9)}, "not from both"),
        ({"pins": {12: (0, 0)}}, "no point 12"),
        ({"pins": {1: (0, np.inf)}}, "a pin is"),
    ],
)
def test_bad_requests_say_what_is_wrong(model, test_set, given, cause):
    with pytest.raises(lm.LineamentError, match=cause):
        model.fit(test_set[0].image, **given)


def test_a_model_is_immutable_and_shared_by_threads_and_processes(model, test_set):
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.method = "other"
    with pytest.raises(ValueError, match="read-only"):
        model.shape_model.mean[0] = 0
    expected = [model.fit(sample.image).points for sample in test_set]
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(
            list(pool.map(lambda sample: copy.fit(sample.image).points, [*test_set] * 5)), expected * 5
        )


def test_within_is_the_share_of_draws_from_the_t_distribution():
    rng, covariance = np.random.default_rng(0), np.array([[[9.0, 3.0], [3.0, 2.0]]])
    draws = rng.normal(size=(200_000, 2)) / np.sqrt(rng.chisquare(4, (200_000, 1)))
    draws = draws * np.sqrt(4.605 / np.quantile((draws**2).sum(1), 0.9)) @ np.linalg.cholesky(covariance[0]).T
    fit = lm.Fit(np.zeros((1, 2)), covariance, 0.9, np.zeros(1, bool))
    for radius in (0, 1, 4, 15):
        assert fit.within(radius)[0] == pytest.approx((np.linalg.norm(draws, axis=1) < radius).mean(), abs=0.005)
    assert lm.Fit.missing(3).within(5).tolist() == [0, 0, 0]


def test_one_far_pin_does_not_drag_the_others(model, test_set):
    for sample in test_set[:5]:
        free, held = (model.fit(sample.image, sample.box, pins=pins) for pins in (None, {2: sample.points[2] + 7}))
        assert abs(np.delete(held.points - free.points, 2, 0)).max() < 0.3
        assert np.linalg.eigvalsh(held.joint_covariance).min() > -1e-9


def test_a_point_far_from_its_usual_place_is_followed_or_widened(model, test_set):
    moves = follow_moves(model, test_set, move=0.1, trials=60, jobs=1)
    assert ((abs(moves.shares - 1) < 0.2) | moves.inside).mean() > 0.7
