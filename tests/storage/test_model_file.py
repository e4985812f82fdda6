import json
import pickle

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import lineament as lm
from lineament.core.records import Record
from lineament.storage.model_file import FORMAT_VERSION


def rewritten(source, target, change):
    arrays = load_file(source)
    with safe_open(source, "numpy") as file:
        content = json.loads(file.metadata()["lineament"])
    change(arrays, content)
    save_file(arrays, target, {"lineament": json.dumps(content)})
    return target


def test_a_saved_model_opens_whole(model, model_path, test_set, tmp_path):
    loaded = lm.load(model_path)
    before, after = model.fit(test_set[0].image), loaded.fit(test_set[0].image)
    assert (before.points == after.points).all()
    assert (before.covariance == after.covariance).all()
    assert loaded.describe() == model.describe()
    loaded.save(tmp_path / "again.lineament")
    assert (tmp_path / "again.lineament").read_bytes() == model_path.read_bytes()


def test_foreign_and_cut_files_get_a_plain_message(model_path, tmp_path):
    path, whole = tmp_path / "bad.lineament", model_path.read_bytes()
    for content in (b"", b"hello", whole[:100], whole[:-1], pickle.dumps({"a": 1})):
        path.write_bytes(content)
        with pytest.raises(lm.LineamentError, match=r"bad\.lineament: not a Lineament model"):
            lm.load(path)
    save_file({"weights": np.zeros(3)}, path)
    with pytest.raises(lm.LineamentError, match="not a Lineament model"):
        lm.load(path)
    with pytest.raises(lm.LineamentError, match=r"gone\.lineament: No such file"):
        lm.load(tmp_path / "gone.lineament")


def test_a_changed_byte_is_noticed(model_path, tmp_path):
    content = bytearray(model_path.read_bytes())
    content[-1000] ^= 1
    (tmp_path / "bad.lineament").write_bytes(content)
    with pytest.raises(lm.LineamentError, match="damaged model"):
        lm.load(tmp_path / "bad.lineament")


def test_a_later_format_and_an_oversized_file_are_refused(model_path, tmp_path, monkeypatch):
    with pytest.raises(lm.LineamentError, match="later release"):
        lm.load(rewritten(model_path, tmp_path / "new", lambda _, content: content.update(format=FORMAT_VERSION + 1)))
    monkeypatch.setattr("lineament.storage.model_file.MAX_BYTES", 1000)
    with pytest.raises(lm.LineamentError, match="limit of 1,000 bytes"):
        lm.load(model_path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda array: array[..., :-1].copy(),
        lambda array: np.zeros_like(array, np.int32),
        lambda array: (
            np.full_like(array, 10**6 if array.dtype == np.int64 else np.nan) if array.itemsize > 1 else array[:0]
        ),
    ],
)
def test_every_array_is_checked_before_a_kernel_sees_it(model_path, tmp_path, spoil, monkeypatch):
    monkeypatch.setattr("lineament.storage.model_file._checksum", lambda *_: 0)
    for name in load_file(model_path):

        def change(arrays, content, name=name):
            arrays[name], content["checksum"] = spoil(arrays[name]), 0

        with pytest.raises(lm.LineamentError, match=r"damaged model: \w+ needs"):
            lm.load(rewritten(model_path, tmp_path / "bad", change))


def test_a_users_record_never_takes_the_place_of_ours(model_path):
    type("ShapeModel", (Record,), {})
    assert lm.load(model_path).shape_model.mean.shape == (12, 2)
