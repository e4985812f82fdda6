"""Labelling jobs on generated leaves. Where they would train, they are handed the shared model instead."""

import shutil
import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from PIL import Image

from lineament.labelling import jobs
from lineament.labelling.address import listen
from lineament.labelling.api import Api
from lineament.labelling.documents import Annotation, Mark, Object, Scheme
from lineament.labelling.learner import Learner
from lineament.labelling.opening import inspect_source, oddness, take_in
from lineament.labelling.places import Places
from lineament.labelling.server import application, learning, server_for
from lineament.labelling.session import Session
from lineament.labelling.work import Work, key_of


class Job(ExitStack):
    """What `lineament label` opens, with the steps of its user and its learner taken by the test."""

    def __init__(self, source, truths, model_path, given=None, output=None):
        super().__init__()
        self.places, self.truths, self.model_path = Places.of(source, output), truths, model_path
        self.lessons = []
        found = inspect_source(self.places)
        self.work = self.enter_context(Work(self.places.work))
        self.learner = Learner(self.work, take_in(self.work, found, given), run=self.run)
        self.session = Session(self.work, self.learner, oddness(self.work, found.reading.everything))
        self.ids = {name: image for image, name in self.session.names.items()}

    def run(self, function, *arguments):
        if function is jobs.rehearse:
            return shutil.copy(self.model_path, arguments[0])
        if function is not jobs.learn:
            return function(*arguments)
        data, file, draft, *_ = arguments
        self.lessons.append((data, draft))
        shutil.copy(self.model_path, file)
        return False

    def truth(self, image):
        return self.truths[self.session.names[image]]

    def accept(self, *images, shapes=None):
        if not self.work.scheme.points:
            self.work.write({"scheme": Scheme.of(12)}, "tab-test")
        for image in images:
            marks = [
                {str(i): Mark(at=at, placed=True) for i, at in enumerate(np.asarray(shape).tolist())}
                for shape in ([self.truth(image)] if shapes is None else shapes)
            ]
            objects = [Object(marks=each, checked=True) for each in marks]
            self.work.write({key_of(image): Annotation(objects=objects, verdict="accepted")}, "tab-test")

    def catch_up(self):
        while self.learner.step():
            pass

    @contextmanager
    def serving(self):
        """Yields the page's address, which is the same each time."""
        listener, address = listen(self.work.folder, None)
        address.keep(self.work.folder)
        with listener, learning(self.learner, lambda: None) as changed:
            server = server_for(application(Api(self.session, self.places, changed), address.token))
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                yield address.url
            finally:
                server.should_exit = True
                thread.join()


@pytest.fixture
def truths(test_set):
    return {f"leaf{number}.png": sample.points for number, sample in enumerate(test_set[:12], 1)}


@pytest.fixture
def photos(test_set, truths, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (folder := tmp_path / "photos").mkdir()
    for name, sample in zip(truths, test_set, strict=False):
        Image.fromarray(sample.image).save(folder / name, compress_level=1)
    return folder


@pytest.fixture
def open_job(photos, truths, model_path):
    with ExitStack() as stack:
        yield lambda source=photos, **options: stack.enter_context(Job(source, truths, model_path, **options))


@pytest.fixture
def job(open_job):
    return open_job()
