from fractions import Fraction

import av
import numpy as np
import pytest

from lineament import LineamentError
from lineament.storage.video import ENCODERS, Video, comment_of, writing

ROWS, COLUMNS = np.mgrid[:48, :70]
PICTURE = (30 + ROWS + 2 * COLUMNS).astype(np.uint8)  # no turn or mirror image of it is like it


def encode(path, frames, ticks=None, codec="libx264", pixels="yuv420p", prepare=None, sound=0, **options):
    """Write grey frames, 25 a second or at so many milliseconds, and `sound` seconds of silence."""
    with av.open(f"file:{path}", "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pixels
        audio = container.add_stream("aac", 8000, layout="mono") if sound else None
        if ticks:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.dstack([image] * 3) if image.ndim == 2 else image, "rgb24")
            frame.pts, frame.time_base = ticks[index] if ticks else 40 * index, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*audio.encode(silence), *audio.encode(None)])
    return path


def noisy(count):
    return list(np.random.default_rng(0).integers(0, 255, (count, 48, 64), np.uint8))


def is_like(image, expected):
    return image.shape[:2] == expected.shape and np.corrcoef(image.ravel(), expected.ravel())[0, 1] > 0.995


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mov", "libx264", "yuv420p10le"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.avi", "rawvideo", "yuyv422"),
        ("a.avi", "rawvideo", "bgr24"),
        ("a.ts", "mpeg2video", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.mkv", "ffv1", "gray16le"),
        ("a.mkv", "ffv1", "gbrp10le"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("é 50%d.MP4", "mpeg4", "yuv420p"),
    ],
)
def test_every_kind_of_file_gives_the_same_frames_and_times(tmp_path, name, codec, pixels):
    shots = list(Video(encode(tmp_path / name, [PICTURE] * 12, codec=codec, pixels=pixels)))
    assert [shot.time for shot in shots] == pytest.approx(np.arange(12) / 25)
    assert is_like(shots[-1].grey(), PICTURE)
    assert is_like(shots[-1].rgb()[..., 1], PICTURE)
    assert shots[0].grey().dtype == (np.uint16 if pixels.endswith("le") else np.uint8)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_frame_rate_gives_true_times(tmp_path, name):
    ticks = [0, 33, 50, 120, 121, 400, 433, 1500]
    times = [shot.time for shot in Video(encode(tmp_path / name, [PICTURE] * 8, ticks))]
    assert times == pytest.approx(np.divide(ticks, 1000))


def test_times_go_on_through_joined_recordings(tmp_path):
    part = encode(tmp_path / "a.ts", [PICTURE] * 10).read_bytes()
    (tmp_path / "b.ts").write_bytes(part * 2)
    assert [shot.time for shot in Video(tmp_path / "b.ts")] == pytest.approx(np.arange(20) / 25)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_as_the_metadata_says(tmp_path, turns, mirrored):
    stored = np.rot90(PICTURE[:, ::-1] if mirrored else PICTURE, -turns)
    path = encode(tmp_path / "a.mp4", [stored] * 2, prepare=lambda s: s.set_display_rotation(90 * turns, mirrored))
    _, shot = Video(path)
    assert is_like(shot.grey(), PICTURE)
    assert is_like(shot.rgb()[..., 0], PICTURE)


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    (shot,) = Video(encode(tmp_path / "a.mp4", [PICTURE], prepare=widen))
    assert is_like(shot.grey(), PICTURE.repeat(2, 1))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path, name):
    assert len(list(Video(encode(tmp_path / name, [PICTURE] * 5, sound=3)))) == 5


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})])
def test_a_file_cut_short_gives_its_frames_then_says_where(tmp_path, name, options):
    path = encode(tmp_path / name, noisy(60), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    shots = []
    with pytest.raises(LineamentError, match=rf"{name}: the video is (cut short|damaged) after frame") as caught:
        shots.extend(Video(path))
    assert 15 < len(shots) < 40
    assert f"frame {len(shots) - 1}, at {shots[-1].time:.2f} s" in str(caught.value)


def test_damage_in_the_middle_ends_the_frames_there(tmp_path):
    path = encode(tmp_path / "a.mp4", noisy(60))
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 8000] = bytes(8000)
    path.write_bytes(data)
    shots = []
    with pytest.raises(LineamentError, match="damaged after frame"):
        shots.extend(Video(path))
    assert 15 < len(shots) < 40


def test_what_is_no_video_is_refused_by_name(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("some words")
    for name, cause in (("missing.mp4", "No such file"), ("empty.mp4", "not a video"), ("text.mp4", "not a video")):
        with pytest.raises(LineamentError, match=f"{name}: {cause}"):
            Video(tmp_path / name)
    with pytest.raises(LineamentError, match=tmp_path.name):
        Video(tmp_path)


@pytest.mark.parametrize("suffix", ENCODERS)
def test_a_written_video_keeps_colours_times_and_comment(tmp_path, suffix):
    path, times, image = tmp_path / f"a{suffix}", [0, 0.04, 0.3, 0.32], np.full((47, 69, 3), (200, 90, 40), np.uint8)
    with writing(path, Fraction(25), "ours") as add:
        for time in times:
            add(image, time)
        add(image[:20], 0.36)
    shots = list(Video(path))
    assert [shot.time for shot in shots] == pytest.approx([*times, 0.36])
    assert shots[-1].rgb().shape == (48, 70, 3)
    assert abs(shots[0].rgb()[:47, :69] - image.astype(int)).max() < 6
    assert comment_of(path) == "ours"
