import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest

from lineament import synthetic
from lineament.dataset import Dataset, Sample
from lineament.errors import LineamentError
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import as_complex
from lineament.stages.network.augmentation import Augmenter
from lineament.stages.network.recipe import NetworkSettings, network_specs
from lineament.stages.network.stage import OUTPUTS
from lineament.stages.stage import run_stages
from lineament.training.preparation import prepare

torch = pytest.importorskip("torch")
from lineament.stages.network.optimiser import descend, fresh_state  # noqa: E402
from lineament.stages.network.trainer import Trainer  # noqa: E402


@pytest.fixture(scope="module")
def examples():
    return prepare(synthetic.objects(40, seed=1), copies=False)


@pytest.fixture(scope="module")
def unseen():
    return prepare(synthetic.objects(20, seed=2), copies=False)


@pytest.fixture(scope="module")
def stages(examples):
    return NetworkSettings(steps=120).learn(examples).stages


@pytest.fixture(scope="module")
def checkpoint(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("deep") / "leaves.checkpoint"
    NetworkSettings(steps=2, checkpoint=str(path)).learn(examples)
    return path


def fitted(stages, examples, image, start):
    return run_stages(stages, Workspace(image), Belief.around(examples.shape_model, start))


def error(points, truth):
    return np.linalg.norm(points - truth, axis=-1).mean(-1) / size_of(truth)


def weights_of(stages):
    return np.concatenate([layer.weights.ravel() for stage in stages for layer in stage.trunk + stage.head])


def test_networks_find_unseen_objects_and_know_their_error(stages, examples, unseen):
    starts = unseen.starts(1, np.random.default_rng(0))[:, 0]
    beliefs = [fitted(stages, examples, *pair) for pair in zip(unseen.images, starts, strict=True)]
    errors = error(np.array([belief.points for belief in beliefs]), unseen.shapes)
    assert np.median(error(starts, unseen.shapes)) > 0.08
    assert np.median(errors) < 0.02
    assert 0.5 < np.median([belief.expected_error.mean() for belief in beliefs]) / np.median(errors) < 2


def test_the_last_network_alone_improves_a_good_prediction(stages, examples, unseen):
    starts = unseen.shapes + 0.015 * size_of(unseen.shapes)[:, None, None]
    points = [fitted(stages[-1:], examples, *pair).points for pair in zip(unseen.images, starts, strict=True)]
    assert error(np.array(points), unseen.shapes).mean() < 0.7 * error(starts, unseen.shapes).mean()


def test_a_fit_turns_with_the_image_and_ignores_its_grey_range(stages, examples, unseen):
    image, start = unseen.images[0], unseen.shapes[0] + 3

    def turned(points):
        return np.stack([points[:, 1], image.shape[1] - 1 - points[:, 0]], 1)

    plain = fitted(stages, examples, image, start).points
    other = fitted(stages, examples, np.rot90(image).astype(np.float32, order="C") / 1000 + 1, turned(start)).points
    assert error(other, turned(plain)) < 0.003


@pytest.mark.parametrize("level", [0, 1e29])
@pytest.mark.parametrize("scale", [0, 1e-9, 1, 1e9])
def test_senseless_images_and_starts_give_finite_beliefs(stages, examples, level, scale):
    image = np.random.default_rng(0).random((30, 30), np.float32) * np.float32(level)
    belief = fitted(stages, examples, image, examples.shapes[0] * scale)
    assert np.isfinite(belief.points).all() and np.isfinite(belief.covariance).all()


@pytest.mark.parametrize("index", range(3))
def test_training_and_fitting_compute_the_same_function(examples, index):
    mean, rng = examples.shape_model.mean, np.random.default_rng(0)
    trainer = Trainer(examples, network_specs(mean, 1)[index], mean, (0,))
    trainer.trunk_type = torch.float32
    state = trainer.state()
    trainer.restore(
        state | {name: array + rng.normal(0, 0.05, array.shape) for name, array in state.items() if "/" in name}
    )
    patches = trainer.augmenter.batch(np.arange(5), rng).patches[:4]
    expected = trainer.outputs(torch.from_numpy(patches).to(trainer.device)).numpy(force=True)
    network = trainer.network()
    outputs = [network.outputs(one.ravel())[: OUTPUTS * len(mean)].reshape(-1, OUTPUTS) for one in patches]
    assert expected.std() > 0.1
    np.testing.assert_allclose(outputs, expected, atol=0.01 * expected.std())


def test_augmentation_keeps_the_labels_on_the_warped_image(examples):
    rows, columns = np.mgrid[:300, :300]
    shapes = examples.shapes - examples.shapes.mean(1, keepdims=True) + 150
    spots = [np.exp(-((abs((columns + 1j * rows)[..., None] - as_complex(shape)) / 2) ** 2)) for shape in shapes[:3]]
    images = [(255 * spot.max(-1)).astype(np.uint8) for spot in spots]
    dotted = dataclasses.replace(examples.select(np.arange(3)), images=images, shapes=shapes[:3])
    spec = network_specs(examples.shape_model.mean, 1)[2]
    batch = Augmenter(dotted, spec, examples.shape_model.mean).plain(np.arange(3), np.random.default_rng(0))
    light = np.maximum(batch.patches, 1e-9) ** 2
    centres = np.stack([light.sum(2), light.sum(3)], -2) @ (np.arange(16) - 7.5) / light.sum((2, 3))[..., None]
    assert np.median(abs(batch.steps * spec.size)) > 0.6
    assert np.median(abs(centres - batch.steps * spec.size)) < 0.15


def test_points_without_a_label_teach_nothing(examples):
    known = examples.known.copy()
    known[:, 3] = False
    mean = examples.shape_model.mean
    trainer = Trainer(dataclasses.replace(examples, known=known), network_specs(mean, 5)[0], mean, (0,))
    trainer.advance(1)
    learned = abs(trainer.state()["weights/output"]).reshape(len(mean), -1).max(1)
    assert learned[3] == 0 and np.delete(learned, 3).min() > 0


def test_held_out_networks_never_see_their_fold(examples):
    images = [255 - image if fold == 0 else image for image, fold in zip(examples.images, examples.folds, strict=True)]
    first, second = (
        NetworkSettings(steps=6).learn(some) for some in (examples, dataclasses.replace(examples, images=images))
    )
    assert np.array_equal(weights_of(first.held_out[0]), weights_of(second.held_out[0]))
    assert not np.array_equal(weights_of(first.stages), weights_of(second.stages))


def test_the_optimiser_beats_adam_on_badly_conditioned_least_squares():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 8)) * np.geomspace(1, 0.01, 8) @ np.linalg.qr(rng.normal(size=(8, 8)))[0]
    inputs, truth = torch.tensor(inputs).float(), torch.tensor(rng.normal(0, 0.1, (3, 8))).float()
    weights, rival = torch.zeros(3, 8), torch.zeros(3, 8)
    state, adam = fresh_state(weights), torch.optim.Adam([rival])
    for step in range(1, 401):
        batch = inputs[rng.integers(200, size=16)]
        rate = adam.param_groups[0]["lr"] = 0.01 * (1 - step / 401)
        descend(weights, (weights - truth) @ batch.T @ batch, state, step, rate)
        rival.grad = (rival - truth) @ batch.T @ batch
        adam.step()
    assert (weights - truth).norm() < 0.5 * (rival - truth).norm()


def test_interrupted_training_goes_on_to_the_same_model_on_any_threads(examples, tmp_path, monkeypatch):
    monkeypatch.setattr("lineament.stages.network.learning.STEPS_A_ROUND", 6)
    settings, reports = NetworkSettings(steps=12, checkpoint=str(tmp_path / "run.checkpoint")), []

    def interrupt(task, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        settings.learn(examples, interrupt)
    resumed = settings.learn(dataclasses.replace(examples, jobs=3), lambda *report: reports.append(report))
    whole = NetworkSettings(steps=12).learn(examples)
    assert [done for _, done, _ in reports] == [6, 12]
    assert np.array_equal(weights_of(resumed.stages), weights_of(whole.stages))
    assert np.array_equal(weights_of(resumed.held_out[0]), weights_of(whole.held_out[0]))


@pytest.mark.parametrize("what", ["labels", "images", "settings", "seed"])
def test_a_checkpoint_of_another_run_is_refused_and_kept(examples, checkpoint, what):
    shapes, before = examples.shapes.copy(), checkpoint.read_bytes()
    shapes[7, 2] += 0.5
    changes = {
        "labels": {"shapes": shapes},
        "images": {"images": [255 - examples.images[0], *examples.images[1:]]},
        "seed": {"seed": 1},
    }
    settings = NetworkSettings(steps=3 if what == "settings" else 2, checkpoint=str(checkpoint))
    with pytest.raises(LineamentError, match=f"leaves.checkpoint: .*other {what}"):
        settings.learn(dataclasses.replace(examples, **changes.get(what, {})))
    assert checkpoint.read_bytes() == before


def test_a_file_that_is_no_checkpoint_is_refused_and_kept(examples, tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("image,x_0,y_0\n")
    with pytest.raises(LineamentError, match=r"labels\.csv: cannot be read as a checkpoint"):
        NetworkSettings(steps=2, checkpoint=str(path)).learn(examples)
    assert path.read_text() == "image,x_0,y_0\n"


def test_three_objects_with_two_points_are_enough_to_train():
    data = Dataset(Sample(sample.image, sample.points[[0, 5]]) for sample in synthetic.objects(3))
    learned = NetworkSettings(steps=3).learn(prepare(data, copies=False))
    assert [stage.local for stage in learned.stages] == [False, True, True]


def test_without_pytorch_training_says_what_to_install(examples, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(LineamentError, match=r"pip install 'lineament\[deep\]'"):
        NetworkSettings().learn(examples)


def test_fitting_needs_no_pytorch(stages, examples):
    image, belief = examples.images[0], Belief.around(examples.shape_model, examples.shapes[0])
    script = """
import pickle, sys
sys.modules["torch"] = None
from lineament.imaging.workspace import Workspace
from lineament.stages.stage import run_stages
stages, image, belief = pickle.load(sys.stdin.buffer)
print(run_stages(stages, Workspace(image), belief).points.sum())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps((stages, image, belief)))
    assert float(printed) == pytest.approx(run_stages(stages, Workspace(image), belief).points.sum())
