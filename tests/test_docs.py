"""The manual's Python examples run, page by page, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from matplotlib import cbook
from PIL import Image

import lineament as lm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def materials(train_set, test_set, model_path, brief_detector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for name, data in (("train", train_set[:15]), ("test", test_set[:6])):
        (folder / name).mkdir()
        samples = [lm.Sample(folder / name / f"{i}.png", s.points, s.box) for i, s in enumerate(data)]
        for saved, sample in zip(samples, data, strict=True):
            Image.fromarray(sample.image).save(saved.image)
        lm.write_dataset(lm.Dataset(samples), folder / name / "labels.csv")
    shutil.copy(model_path, folder / "model.lineament")
    photo = shutil.copy(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False), folder / "photo.jpg")
    with av.open(folder / "talk.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=25, width=512, height=600)
        for shift in range(5):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(Image.open(photo), shift, 1))))
        video.mux(stream.encode())
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, materials, tmp_path, monkeypatch):
    code = "\n".join(examples(page))
    if '"deep"' in code:
        pytest.importorskip("torch")
    monkeypatch.chdir(shutil.copytree(materials, tmp_path / "work"))
    exec(compile(code, page.name, "exec"), {})
    assert all(Path(name).stat().st_size for name in re.findall(r'\.save(?:fig)?\("(.*?)"', code))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in lm.__all__ if not getattr(lm, name) or f"`lm.{name}" not in reference] == []
