import re
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from lineament import LineamentError
from lineament.storage.video import ENCODERS, DamagedVideo, Video, comment_of, writing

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
        stream.codec_context.gop_size = 10
        if codec in ("flv", "wmv2"):
            stream.codec_context.bit_rate = 10**7
        if prepare:
            prepare(stream)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.dstack([image] * 3) if image.ndim == 2 else image, "rgb24")
            frame = frame.reformat(format=pixels, threads=1)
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
        ("a.flv", "flv", "yuv420p"),
        ("a.mpg", "mpeg1video", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("é 50%d.MP4", "mpeg4", "yuv420p"),
    ],
)
def test_every_kind_of_file_gives_the_same_frames_and_times(tmp_path, name, codec, pixels):
    shots = list(Video(encode(tmp_path / name, [PICTURE] * 12, codec=codec, pixels=pixels)))
    assert [shot.time for shot in shots] == pytest.approx(np.arange(12) / 25)
    assert [shot.index for shot in shots] == list(range(12))
    assert is_like(shots[-1].grey(), PICTURE)
    assert is_like(shots[-1].rgb()[..., 1], PICTURE)
    assert shots[0].grey().dtype == (np.uint16 if pixels.endswith("le") else np.uint8)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv", "a.ts"])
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


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {}), ("a.ts", {})]
)
def test_a_file_cut_short_gives_its_frames_then_says_where(tmp_path, name, options):
    path = encode(tmp_path / name, noisy(60), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    shots = []
    with pytest.raises(LineamentError, match=rf"{name}: the video is (cut short|damaged) after frame") as caught:
        shots.extend(Video(path))
    assert 15 < len(shots) < 40
    assert f"frame {len(shots) - 1}, at {shots[-1].time:.2f} s" in str(caught.value)


def overwrite(path, start, share=0.2):
    data = bytearray(path.read_bytes())
    first, length = int(start * len(data)), int(share * len(data))
    data[first : first + length] = bytes(length)
    path.write_bytes(data)


def gaps_named(error):
    return [number for a, b in re.findall(r"(\d+) to (\d+) are", str(error)) for number in range(int(a), int(b) + 1)]


@pytest.mark.parametrize("start", [0.25, 0.5])
@pytest.mark.parametrize(
    ("name", "codec", "ticks"),
    [
        ("a.mkv", "libx264", None),
        ("a.mp4", "libx264", None),
        ("a.mp4", "libx264", [40 * i + 100 * (i // 3) for i in range(60)]),
        ("a.ts", "libx264", None),
        ("a.avi", "libx264", None),
        ("a.avi", "mpeg4", None),
        ("a.mpg", "mpeg2video", None),
        ("a.flv", "flv", None),
        ("a.wmv", "wmv2", None),
    ],
)
def test_a_hole_is_named_and_later_frames_keep_their_numbers(tmp_path, name, codec, ticks, start):
    path = encode(tmp_path / name, noisy(60), ticks, codec)
    whole, shots = list(Video(path)), []
    overwrite(path, start)
    with pytest.raises(DamagedVideo, match=f"{name}: the video is damaged after frame") as caught:
        shots.extend(Video(path))
    assert len(shots) > 25
    assert sorted([shot.index for shot in shots] + gaps_named(caught.value)) == list(range(60))
    assert [shot.time for shot in shots] == pytest.approx([whole[shot.index].time for shot in shots])
    assert all(np.array_equal(shot.grey(), whole[shot.index].grey()) for shot in shots[-10:])


def test_damage_at_the_start_shifts_no_numbers(tmp_path):
    path = encode(tmp_path / "a.mp4", noisy(60))
    last, shots = list(Video(path))[-1], []
    overwrite(path, 0.002, 0.05)
    with pytest.raises(DamagedVideo, match="damaged from its start, and frames 0 to"):
        shots.extend(Video(path))
    assert (shots[-1].index, shots[-1].time) == (59, pytest.approx(last.time))


def test_frames_end_at_a_hole_whose_length_nothing_tells(tmp_path):
    path, shots = encode(tmp_path / "a.mkv", noisy(60), [40 * i + 100 * (i // 3) for i in range(60)]), []
    overwrite(path, 0.4)
    with pytest.raises(DamagedVideo, match=r"damaged after frame \d+, at [\d.]+ s$"):
        shots.extend(Video(path))
    assert 15 < shots[-1].index == len(shots) - 1 < 30


def test_a_recording_may_begin_between_key_frames(tmp_path):
    data = encode(path := tmp_path / "a.ts", [PICTURE] * 40, codec="mpeg2video").read_bytes()
    path.write_bytes(data[: 3 * 188] + data[len(data) // 188 // 8 * 188 :])  # its tables, and whole packets
    indices = [shot.index for shot in Video(path)]
    assert indices == list(range(len(indices)))
    assert 30 <= len(indices) < 40


def test_a_title_in_another_encoding_is_no_obstacle(tmp_path):
    path = encode(tmp_path / "a.avi", [PICTURE] * 3, prepare=lambda s: s.container.metadata.update(title="cafe"))
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert len(list(Video(path))) == 3
    assert comment_of(path) == ""


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize(
    ("tag", "value"),
    [
        *(("colorspace", value) for value in (1, *range(3, 15))),
        *(("color_trc", value) for value in (0, 3, 9, 10, 16, 18)),
        *(("color_primaries", value) for value in (0, 3, 10)),
    ],
)
def test_every_colour_description_is_read(tmp_path, tag, value, pixels):
    def describe(stream):
        setattr(stream.codec_context, tag, value)

    (shot,) = Video(encode(tmp_path / "a.mp4", [PICTURE], pixels=pixels, prepare=describe))
    assert is_like(shot.grey(), PICTURE)
    assert is_like(shot.rgb()[..., 1], PICTURE)


def test_ycgco_has_its_own_colours(tmp_path):
    red, green, blue = colour = 200, 100, 40
    levels = red / 4 + green / 2 + blue / 4, green / 2 - red / 4 - blue / 4 + 128, red / 2 - blue / 2 + 128
    with av.open(path := tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt, encoder.colorspace, encoder.color_range = (
            16,
            16,
            "yuv444p",
            8,
            2,
        )
        frame = av.VideoFrame.from_ndarray(np.uint8([np.full((16, 16), level) for level in levels]), "yuv444p")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    (shot,) = Video(path)
    assert tuple(shot.rgb()[8, 8]) == colour


@pytest.mark.parametrize("name", ["a.tif", "a.avif", "a.gif", "a.png"])
def test_a_stack_or_an_animation_is_a_video(tmp_path, name):
    first, *others = (Image.fromarray(np.roll(PICTURE, 9 * shift, 1)).convert("RGB") for shift in range(4))
    options = {"quality": 100} if name == "a.avif" else {}
    first.save(tmp_path / name, save_all=True, append_images=others, duration=100, **options)
    shots = list(Video(tmp_path / name, fps=10 if name == "a.tif" else 30))
    assert [shot.index for shot in shots] == [0, 1, 2, 3]
    assert [shot.time for shot in shots] == pytest.approx([0, 0.1, 0.2, 0.3])
    assert all(is_like(shot.grey(), np.roll(PICTURE, 9 * shot.index, 1)) for shot in shots)


def test_a_stack_has_its_own_rate_and_scale_and_names_a_bad_page(tmp_path):
    metadata, shots = {"axes": "TYX", "finterval": 0.5, "unit": "mm"}, []
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        np.stack(noisy(5)),
        imagej=True,
        resolution=(8, 8),
        metadata=metadata,
        compression="zlib",
    )
    overwrite(path, 0.45, 0.02)
    video = Video(path)
    assert (video.length, video.rate, video.scale, video.has_sound) == (5, 2, 0.125, False)
    with pytest.raises(DamagedVideo, match=r"after frame 1, at 0\.50 s, and frame 2 is missing"):
        shots.extend(video)
    assert [(shot.index, shot.time) for shot in shots] == [(0, 0), (1, 0.5), (3, 1.5), (4, 2)]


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
