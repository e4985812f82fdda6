import csv
import io
import itertools
import weakref
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.cli import main
from lineament.evaluation.errors import measure
from lineament.shapes.boxes import bounds
from lineament.shapes.similarity import as_complex, as_points
from lineament.stages.cascade.stage import Regression
from lineament.storage.video import Video, writing
from lineament.tracking import schedule, tracker


@pytest.fixture(scope="module")
def leaves(test_set):
    return test_set[0], test_set[1]


def scene(*placed, size=(240, 480), seed=0):
    """A noisy frame with each (leaf, x, y) pasted on it in turn, and each leaf's true points."""
    canvas = Image.new("L", size[::-1], 60)
    for leaf, x, y in placed:
        canvas.paste(Image.fromarray(leaf.image).convert("L"), (x, y))
    noise = np.random.default_rng(seed).integers(0, 6, size, np.uint8)
    return np.asarray(canvas) + noise, [leaf.points + np.array([x, y]) for leaf, x, y in placed]


def film(script, **options):
    frames, truths = zip(*(scene(*placed, seed=seed, **options) for seed, placed in enumerate(script)), strict=True)
    return list(frames), truths


def id_on(frame, truth):
    return next((number for number, fit in frame.fits.items() if measure([fit.points], [truth]).mean < 0.05), None)


def points_of(frames):
    return np.array([frame.fits[0].points for frame in frames])


@pytest.mark.parametrize("order", [1, 2])
def test_fast_motion_is_followed_as_well_as_from_true_boxes(model, leaves, order):
    frames, truths = film([[(leaves[0], 20 + 9 * abs(step), 40)] for step in range(-12, 13)])
    truth = np.array(truths)[:, 0]
    boxed = [model.fit(frame, box).points for frame, box in zip(frames, bounds(truth), strict=True)]
    assert measure(points_of(lm.track(model, frames, order=order)), truth).mean < measure(boxed, truth).mean + 0.001


def test_a_still_object_trembles_far_less_than_its_fits_and_does_not_drift(model, leaves):
    frames, _ = film([[(leaves[0], 0, 0)]] * 300, size=(160, 160))
    tracked, fresh = points_of(lm.track(model, frames)), np.array([model.fit(frame).points for frame in frames[-40:]])
    assert np.diff(tracked[-40:], 2, 0).std() < np.diff(fresh, 2, 0).std() / 2
    assert measure(tracked[-40:], fresh).mean < 0.004


def test_a_good_prediction_skips_the_first_stage(model, leaves, monkeypatch):
    frames, _ = film([[(leaves[0], 100, 40)]] * 10 + [[(leaves[0], 115, 40)]])
    tracked, applied, apply = lm.track(model, frames), [], Regression.apply
    next(tracked)
    monkeypatch.setattr(Regression, "apply", lambda stage, *rest: applied.append(stage) or apply(stage, *rest))
    list(itertools.islice(tracked, 9))
    assert applied.count(model.stages[0]) == 0
    assert applied.count(model.stages[-2]) == 9
    next(tracked)
    assert model.stages[0] in applied


def test_an_object_is_followed_through_turns_that_the_detector_never_saw(model, leaves):
    angles, image = range(0, 360, 5), Image.fromarray(leaves[0].image)
    tracked = list(lm.track(model, (image.rotate(angle, Image.Resampling.BICUBIC) for angle in angles)))
    centre = 79.5 + 79.5j
    truth = as_points((as_complex(leaves[0].points) - centre) * np.exp(-1j * np.radians(angles))[:, None] + centre)
    assert measure(points_of(tracked), truth).failed == 0


def test_a_newcomer_gets_the_next_id_and_both_keep_theirs(model, leaves):
    first, second = leaves
    script = [[(first, 10 + step, 10)] + [(second, 300, 70 - step)] * (step >= 5) for step in range(40)]
    frames, truths = film(script)
    tracked = list(lm.track(model, frames))
    assert all(id_on(frame, truths[frame.index][0]) == 0 and not frame.lost for frame in tracked)
    assert all(id_on(frame, truths[frame.index][1]) == 1 for frame in tracked[5 + schedule.SELDOM :])
    assert len(tracked[-1].fits) == 2


def test_a_covered_object_is_lost_and_found_again_elsewhere(model, leaves):
    frames, truths = film([[]] * 2 + [[(leaves[0], 10, 10)]] * 8 + [[]] * 7 + [[(leaves[0], 300, 70)]] * 6)
    tracked = list(lm.track(model, frames))
    assert [(frame.fits, frame.lost) for frame in tracked[:2]] == [({}, ())] * 2
    assert [(frame.fits, frame.lost) for frame in tracked[10:17]] == [({}, (0,))] * 7
    assert (id_on(tracked[21], truths[21][0]), tracked[21].lost) == (0, ())


def test_ids_follow_the_objects_when_a_cut_swaps_their_places(model, leaves):
    first, second = leaves
    frames, truths = film([[(first, 10, 10), (second, 300, 70)]] * 6 + [[(first, 290, 0), (second, 60, 80)]] * 6)
    tracked = list(lm.track(model, frames))
    before, after = ([id_on(tracked[index], truth) for truth in truths[index]] for index in (0, 10))
    assert sorted(before) == [0, 1]
    assert after == before


def test_another_object_in_the_same_place_after_a_cut_gets_its_own_id(model, leaves):
    first, second = (scene((leaf, *np.int64(120 - leaf.points.mean(0))))[0] for leaf in leaves)
    second[:, 240:] = 250
    tracked = list(lm.track(model, [first] * 5 + [second] * 5 + [first] * 5))
    assert [(list(frame.fits), frame.lost) for frame in tracked[4::5]] == [([0], ()), ([1], (0,)), ([0], (1,))]


def test_ids_survive_one_object_passing_behind_another(model, leaves):
    frames, truths = film([[(leaves[0], x, 40), (leaves[1], 160, 40)] for x in range(0, 321, 5)])
    tracked = list(lm.track(model, frames))
    before, after = ([id_on(tracked[index], truth) for truth in truths[index]] for index in (0, -1))
    assert (sorted(before), after) == ([0, 1], before)
    assert len(tracked[32].fits) == len(tracked[32].lost) == 1


def test_an_object_long_gone_is_no_longer_reported_but_still_known(model, leaves, monkeypatch):
    monkeypatch.setattr(tracker, "MISSED_FOR", 5)
    both, one = [(leaves[0], 10, 10), (leaves[1], 300, 70)], [(leaves[0], 10, 10)]
    tracked = list(lm.track(model, film([both] * 2 + [one] * 10 + [both] * schedule.SELDOM)[0]))
    assert [len(frame.lost) for frame in tracked[:12]] == [0] * 2 + [1] * 5 + [0] * 5
    assert list(tracked[-1].fits) == [0, 1]


def test_a_small_newcomer_in_a_large_frame_is_found_by_tiles(model, leaves):
    without, _ = scene((leaves[0], 10, 10), size=(1400, 1400))
    with_it, (_, truth) = scene((leaves[0], 10, 10), (leaves[1], 1100, 900), size=(1400, 1400))
    with_it[:200, :900] = without[:200, :900] = np.maximum(without[:200, :900], 255 * (np.arange(900) > 200))
    tiles = schedule.plan(1400, 1400, model.detector.smallest)[1]
    frames = [without] + [with_it] * (schedule.OFTEN + 1) * len(tiles)
    found = next(frame for frame in lm.track(model, frames) if len(frame.fits) == 2)
    assert id_on(found, truth) == 1
    assert found.index > 1


@pytest.mark.parametrize("shape", [(288, 360), (720, 1280), (1920, 1080), (2160, 3840), (1, 5000)])
def test_some_tile_holds_any_object_that_is_not_prominent(shape):
    prominent, tiles = schedule.plan(*shape, 40.0)
    rng = np.random.default_rng(0)
    assert bool(tiles) == (prominent > 40)
    for size in rng.uniform(40, prominent, 200 * bool(tiles)):
        y, x = rng.uniform(0, np.subtract(shape, 1.4 * size))
        sized = [tile for tile in tiles if tile.smallest <= size <= tile.largest]
        assert any(0 <= min(x - t.left, y - t.top) <= max(x - t.left, y - t.top) <= t.side - 1.4 * size for t in sized)


def test_a_box_starts_an_object_that_the_detector_misses(model, leaves, monkeypatch):
    monkeypatch.setattr(schedule.SearchSchedule, "search", lambda *_, **__: [])
    frames, truths = film([[(leaves[0], 10 + 4 * step, 10)] for step in range(5)])
    *_, last = lm.track(model, frames, boxes=[bounds(truths[0][0]), (300, 50, 400, 150)])
    assert (id_on(last, truths[-1][0]), len(last.fits)) == (0, 1)


def test_it_is_causal_and_keeps_no_frame(model, leaves):
    frames, _ = film([[(leaves[0], 10 + 3 * step, 10)] for step in range(8)])
    shown, buffer = [], np.empty_like(frames[0])

    def camera():
        for frame in frames:
            buffer[:] = frame
            shown.append(weakref.ref(view := buffer[:]))
            yield view

    for frame, expected in zip(lm.track(model, camera()), points_of(lm.track(model, frames)), strict=True):
        assert len(shown) == frame.index + 1
        assert not any(view() is not None for view in shown[:-1])
        np.testing.assert_array_equal(frame.fits[0].points, expected)
        frame.fits[0].points[:] = 0


def test_the_frame_rate_only_names_the_times(model, leaves):
    frames, _ = film([[(leaves[0], 10 + 3 * step, 10)] for step in range(8)])
    slow, fast = (
        list(lm.track(model, frames, fps=0.5)),
        list(lm.track(model, zip(np.arange(8) / 500 + 9, frames, strict=True))),
    )
    assert (slow[-1].time, fast[-1].time) == pytest.approx((14, 9.014))
    np.testing.assert_allclose(points_of(slow), points_of(fast), atol=1e-3)


def test_frames_may_change_in_size_and_type(model, leaves):
    image = leaves[0].image
    frames = [
        image,
        image[..., 1] / 255,
        np.zeros((1, 1)),
        np.full((40, 3), np.nan),
        *[image.astype(np.uint16) * 257] * 5,
    ]
    assert [list(frame.fits) for frame in lm.track(model, frames)][:4] == [[0], [0], [], []]
    assert list(list(lm.track(model, frames))[-1].fits) == [0]


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (np.zeros((50, 50, 3)), {}, "not one image"),
        (7, {}, "not int"),
        ([None], {}, "frame 0: an image is"),
        ([(1.0, np.zeros((9, 9))), (0.5, np.zeros((9, 9)))], {}, "frame 1: times are"),
        ([(np.nan, np.zeros((9, 9)))], {}, "frame 0: times are"),
        ([(True, np.zeros((9, 9)))], {}, "frame 0: times are"),
        ([np.zeros((9, 9))], {"boxes": [(1, 2, 3)]}, "four numbers"),
        ([], {"fps": 0}, "fps"),
        ([], {"order": 3}, "order"),
        ("absent.mp4", {}, "absent.mp4: No such file"),
    ],
)
def test_bad_input_is_explained(model, frames, options, message):
    with pytest.raises(lm.LineamentError, match=message):
        list(lm.track(model, frames, **options))


@pytest.fixture
def command(model_path, leaves, tmp_path, monkeypatch, capsys):
    """Runs `track` in a folder with in.mkv, whose leaf comes, goes and returns. Gives the status, output and errors."""
    monkeypatch.chdir(tmp_path)
    frames, _ = film([[]] * 2 + [[(leaves[0], 10, 10)]] * 8 + [[]] * 2 + [[(leaves[0], 20, 10)]] * 12, size=(180, 200))
    with writing(tmp_path / "in.mkv", Fraction(10), "") as add:
        for index, frame in enumerate(frames):
            add(np.dstack([frame] * 3), index / 10 + (index > 5))

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["track", "-m", str(model_path), *arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_command_gives_a_row_for_every_frame(command, model):
    status, text, _ = command("in.mkv", "--covariance")
    rows, seen = rows_of(text), []
    *_, last = lm.track(model, "in.mkv", progress=lambda *report: seen.append(report))
    assert status == 0
    assert [row["status"] for row in rows[:2] + rows[6:13]] == ["not found"] * 2 + ["ok"] * 4 + ["lost"] * 2 + ["ok"]
    assert [(row["frame"], float(row["time"])) for row in rows[5:7]] == [("5", 0.5), ("6", 1.6)]
    assert {row["object"] for row in rows} == {"0"}
    assert rows[10]["x_0"] == rows[10]["sxx_0"] == ""
    assert float(rows[-1]["y_11"]) == pytest.approx(last.fits[0].points[11, 1], abs=1e-3)
    assert [done for _, done, _ in seen] == list(range(1, 25))


def test_the_drawn_video_has_the_same_times_and_the_marks(command, tmp_path):
    for _ in range(2):  # its own outputs may be replaced
        assert command("in.mkv", "-o", "out/rows.csv", "--draw", "out/drawn.mp4")[0] == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["drawn.mp4", "rows.csv"]
    drawn, rows = list(Video("out/drawn.mp4")), rows_of((tmp_path / "out/rows.csv").read_text())
    assert [shot.time for shot in drawn] == pytest.approx([float(row["time"]) for row in rows])
    colourful = [np.ptp(shot.rgb(), axis=2).max() > 40 for shot in drawn]
    assert colourful == [row["status"] == "ok" for row in rows]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--draw", "in.mkv"], "one of the inputs"),
        (["--draw", "holiday.mkv"], "no earlier drawing"),
        (["--draw", "drawn.png"], "ends in .mp4"),
        (["-o", "labels.csv"], "may hold labels"),
        (["-o", "out.mp4"], "--draw"),
        (["-o", "out.csv", "--draw", "out.mp4", "--box", "1,2"], "four numbers"),
    ],
)
def test_a_refused_run_changes_no_file(command, tmp_path, arguments, message):
    (tmp_path / "holiday.mkv").write_bytes((tmp_path / "in.mkv").read_bytes())
    (tmp_path / "labels.csv").write_text("image,x_0,y_0\na.png,1,2\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, errors = command("in.mkv", *arguments)
    assert status == 1
    assert message in errors
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_damaged_video_keeps_the_rows_so_far(command, tmp_path):
    whole, data = command("in.mkv")[1], (tmp_path / "in.mkv").read_bytes()
    (tmp_path / "cut.mkv").write_bytes(data[: len(data) * 3 // 4])
    status, _, errors = command("cut.mkv", "-o", "rows.csv", "--draw", "drawn.mp4")
    rows = rows_of(text := (tmp_path / "rows.csv").read_text())
    assert status == 1
    assert f"cut.mkv: the video is cut short after frame {len(rows) - 1}, at " in errors
    assert whole.startswith(text)
    assert 2 < len(rows) == len(list(Video("drawn.mp4"))) < 24


def test_an_interruption_keeps_the_rows_so_far_and_an_earlier_result(command, tmp_path, monkeypatch):
    command("in.mkv", "-o", "rows.csv")
    whole, update = (tmp_path / "rows.csv").read_text(), lm.Tracker.update

    def interrupted(self, image, time, boxes):
        if time > 0.45:
            raise KeyboardInterrupt
        return update(self, image, time, boxes)

    monkeypatch.setattr(lm.Tracker, "update", interrupted)
    status, _, errors = command("in.mkv", "-o", "rows.csv")
    assert status == 130
    assert "stopped after frame 4, at 0.40 s; what was done is in rows.partial.csv" in errors
    assert (tmp_path / "rows.csv").read_text() == whole
    assert (tmp_path / "rows.partial.csv").read_text().splitlines() == whole.splitlines()[:6]
