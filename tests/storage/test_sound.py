from fractions import Fraction

import av
import numpy as np
import pytest

from lineament.storage.sound import add_sound
from lineament.storage.video import Video, comment_of, writing


def recording(path, codec):
    """Pictures from 1 s to 2 s on the file's clock, and sound from 0.5 s to 3 s with a beep at 1.4 s."""
    with av.open(str(path), "w") as container:
        picture, sound = container.add_stream("mpeg4", 10), container.add_stream(codec, 44_100, layout="mono")
        picture.codec_context.width = picture.codec_context.height = 32
        for index in range(10, 20):
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
            frame.pts = index
            container.mux(picture.encode(frame))
        times = np.arange(22_050, 132_300) / 44_100
        samples = 20_000 * np.sin(4000 * times) * (abs(times - 1.45) < 0.05)
        frame = av.AudioFrame.from_ndarray(samples.astype(np.int16)[None], layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = 44_100, 22_050, Fraction(1, 44_100)
        container.mux([*sound.encode(frame), *sound.encode(None), *picture.encode(None)])
    return path


def silent_copy(path):
    with writing(path, Fraction(10), "mark") as add:
        for index in range(10):
            add(np.full((32, 32, 3), 20 * index, np.uint8), index / 10)
    return path


@pytest.mark.parametrize(
    ("codec", "suffix"), [("pcm_s16le", ".mp4"), ("aac", ".webm"), ("aac", ".mkv"), ("pcm_s16le", ".mov")]
)
def test_the_sound_keeps_step_with_the_pictures(tmp_path, codec, suffix):
    add_sound(recording(tmp_path / "in.mkv", codec), copy := silent_copy(tmp_path / f"copy{suffix}"))
    with av.open(str(copy)) as container:
        frames = [(frame.time, frame.to_ndarray()[0]) for frame in container.decode(audio=0)]
    beep = next(time + np.argmax(abs(part) > 0.1) / 48_000 for time, part in frames if abs(part).max() > 0.1)
    assert beep == pytest.approx(0.4, abs=0.04)
    assert frames[-1][0] == pytest.approx(1, abs=0.1)
    assert [shot.time for shot in Video(copy)] == pytest.approx(np.arange(10) / 10, abs=0.002)
    assert comment_of(copy) == "mark"


def test_sound_that_cannot_be_read_is_named_and_the_copy_stays(tmp_path):
    before = (copy := silent_copy(tmp_path / "copy.mp4")).read_bytes()
    with pytest.warns(UserWarning, match=r"gone\.mkv: its sound could not be copied"):
        add_sound(tmp_path / "gone.mkv", copy)
    assert (list(tmp_path.iterdir()), copy.read_bytes()) == ([copy], before)
