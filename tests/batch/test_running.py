import itertools
import json
import operator
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np
import pytest
import tifffile
from PIL import Image

from lineament.batch import Hint, Task, fit_images
from lineament.batch.journal import Journal
from lineament.batch.running import run
from lineament.errors import LineamentError
from lineament.formats.lineament_csv import row


@pytest.fixture
def images(tmp_path, test_set):
    paths = [tmp_path / f"{index}.png" for index in range(8)]
    for path, sample in zip(paths, test_set, strict=False):
        Image.fromarray(sample.image).save(path)
    return paths


def numbers(results):
    return [
        (r.image, r.object, r.status, r.fit.confidence, r.fit.points.tobytes(), r.fit.covariance.tobytes())
        for r in results
    ]


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_are_those_of_single_fits_in_the_order_given(model, images, jobs):
    expected = {image: model.fit(image).points for image in images}
    given = images[::-1] * 6
    results = list(fit_images(model, given, jobs=jobs))
    assert [result.image for result in results] == given
    assert all(
        result.status == "ok" and np.array_equal(result.fit.points, expected[result.image]) for result in results
    )


def test_a_folder_is_listed(model, images):
    assert [result.image for result in fit_images(model, images[0].parent)] == images


def test_an_endless_input_is_read_only_a_little_ahead(model, test_set):
    taken = itertools.count()
    frames = (Task(test_set[0].image, [Hint(test_set[0].box)]) for _ in taken)
    threads = threading.active_count()
    results = fit_images(model, frames, jobs=2)
    assert len(list(itertools.islice(results, 50))) == 50
    results.close()
    assert next(taken) <= 60
    assert threading.active_count() == threads


def test_a_bad_image_or_box_gets_its_own_result(model, images, test_set):
    images[1].write_bytes(b"not a picture")
    hints = [Hint((900, 900, 990, 990)), Hint(test_set[0].box)]
    blank = np.full((160, 160), 128, np.uint8)
    results = list(
        fit_images(model, [images[1], images[1].with_name("gone.png"), Task(images[0], hints), blank], all=True)
    )
    assert [(result.object, result.fit.found) for result in results] == [(0, 0), (0, 0), (0, 0), (1, 1), (0, 0)]
    for result, words in zip(
        results, ["not an image", "No such file", "off the image", "ok", "not found"], strict=True
    ):
        assert words in result.status


def journalled(path, model, tasks, resume):
    """The results of a run through a journal that is interrupted at the very end, and the images that it had to fit."""
    fitted = []

    def counting(tasks):
        return run(model, (fitted.append(task.image) or task for task in tasks))

    with suppress(KeyboardInterrupt), Journal(path, model, resume=resume) as journal:
        results = numbers(itertools.chain.from_iterable(journal.through(tasks, counting)))
        raise KeyboardInterrupt
    return results, fitted


def test_a_journal_cut_or_zeroed_anywhere_by_a_crash_gives_the_whole_result(model, images, tmp_path):
    tasks, folder = [Task(image) for image in images[:3]], tmp_path / "out.partial"
    with Journal(tmp_path / "out", model, resume=False) as journal:
        expected = numbers(itertools.chain.from_iterable(journal.through(tasks, partial(run, model))))
        database, log = ((folder / name).read_bytes() for name in ("journal.sqlite", "journal.sqlite-wal"))
    refitted = set()
    for end in [*range(0, len(log), len(log) // 12), len(log)]:
        for rest in (b"", bytes(len(log) - end)):
            folder.mkdir(exist_ok=True)
            (folder / "journal.sqlite").write_bytes(database)
            (folder / "journal.sqlite-wal").write_bytes(log[:end] + rest)
            results, fitted = journalled(tmp_path / "out", model, tasks, resume=True)
            assert results == expected
            refitted.add(len(fitted))
    assert refitted == {0, 1, 2, 3}


def test_two_runs_cannot_share_a_journal(model, tmp_path):
    with Journal(tmp_path / "out", model, resume=False), pytest.raises(LineamentError, match="another run"):
        Journal(tmp_path / "out", model, resume=False)


def test_a_run_that_forgets_to_resume_loses_nothing(model, images, tmp_path):
    go = partial(journalled, tmp_path / "journal", model)
    go(map(Task, images), resume=False)
    assert go(map(Task, images[:2]), resume=False)[1] == images[:2]
    assert go(map(Task, images), resume=True)[1] == []


def test_a_journal_answers_only_for_the_same_work(model, images, tmp_path, test_set):
    images[3].write_bytes(b"damaged")
    journalled(tmp_path / "journal", model, [Task(image) for image in images[:6]], resume=False)
    images[1].write_bytes(images[7].read_bytes())
    tasks = [
        Task(images[6]),
        *map(Task, images[:4]),
        Task(images[4], [Hint(test_set[4].box)]),
        Task(images[5], all=True),
    ]
    results, fitted = journalled(tmp_path / "journal", model, tasks, resume=True)
    assert fitted == [images[index] for index in (6, 1, 3, 4, 5)]
    assert results == numbers(fit_images(model, tasks))


def rows(results):
    """What the output holds. Kernels that were just compiled differ from cached ones in the last bit."""
    return [row(result.image, result.object, result.status, result.fit, covariance=True) for result in results]


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(model, images, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    card = tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", card]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        dask("scheduler", "--port", "0")
        workers = [dask("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path) for _ in range(2)]
        deadline = time.monotonic() + 120
        while not (card.exists() and card.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        address = json.loads(card.read_text())["address"]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)

        sent, reduce = [], type(model).__reduce_ex__
        monkeypatch.setattr(type(model), "__reduce_ex__", lambda *arguments: sent.append(1) or reduce(*arguments))
        monkeypatch.chdir(tmp_path)  # which the workers do not share
        given = [image.name for image in images] * 20 + ["gone.png"]
        stream = fit_images(model, given, scheduler=address)
        results = list(itertools.islice(stream, 20))
        workers[0].kill()
        results += stream

        assert rows(results) == rows(fit_images(model, given, jobs=1))
        assert len(sent) == 1
        plugins = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "lineament" in name])
        assert list(plugins.values()) == [[]]


def test_a_scheduler_that_does_not_answer_is_named(model, images):
    dask = pytest.importorskip("dask")
    with socket.socket() as unheard, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(LineamentError, match=f"{address}: no Dask scheduler"):
            next(fit_images(model, images, scheduler=address))


@pytest.mark.parametrize("kind", ["array", "task", "pillow"])
def test_a_source_may_reuse_its_buffer(model, test_set, kind):
    def frames():
        buffer, box = test_set[0].image.copy(), np.zeros(4)
        canvas = Image.fromarray(buffer)
        for sample in test_set[:10]:
            buffer[:], box[:] = sample.image, sample.box
            canvas.paste(Image.fromarray(buffer))
            yield {"array": buffer, "task": Task(buffer, [Hint(box)]), "pillow": canvas}[kind]

    alone, shared = (list(fit_images(model, frames(), jobs=jobs)) for jobs in (1, 2))
    np.testing.assert_array_equal([r.fit.points for r in shared], [r.fit.points for r in alone])
    for result, sample in zip(fit_images(model, frames(), jobs=2), test_set[:10], strict=True):
        np.testing.assert_array_equal(result.image, sample.image)


def test_a_result_has_the_very_image_that_was_given(model, test_set):
    given = [test_set[0].image, Image.fromarray(test_set[1].image), np.zeros(3)[None], np.full((9, 9), np.nan)]
    assert all(map(operator.is_, (result.image for result in fit_images(model, iter(given), jobs=2)), given))


def test_one_image_is_not_taken_for_its_rows(model, test_set):
    image = test_set[0].image
    colour = np.dstack([image] * 3) if image.ndim == 2 else image
    for one in (colour[..., 0], colour, Image.fromarray(colour), Task(colour), colour[None]):
        assert [result.status for result in fit_images(model, one, jobs=1)] == ["ok"]
    with pytest.raises(LineamentError, match="not int"):
        next(fit_images(model, 3))


def test_every_page_is_fitted_once_with_its_scale(model, test_set, tmp_path):
    stack = np.stack([np.array(Image.fromarray(sample.image).convert("L")) for sample in test_set[:3]])
    tifffile.imwrite(path := tmp_path / "a.tif", stack, imagej=True, resolution=(20, 20), metadata={"unit": "mm"})
    pages = [path, tmp_path / "a.tif#2", tmp_path / "a.tif#3"]
    for given in (tmp_path, path, [path], pages):
        results = list(fit_images(model, given, jobs=1))
        assert [(result.image, result.scale) for result in results] == [(page, 0.05) for page in pages]
        np.testing.assert_array_equal([r.fit.points for r in results], [model.fit(page).points for page in stack])
