"""Every form that a frame comes in."""

import io

import moderngl
import numpy as np
import pytest
from helpers import gap, noise
from PIL import Image

import texpack as tp
from texpack.image import Plane


def padded(plane, stride, pixel_stride=1):
    """Bytes with 255 in every gap, and no padding after the last pixel."""
    rows, row = len(plane), plane[0].size
    memory = np.full((rows, stride), 255, np.uint8)
    memory[:, : row * pixel_stride : pixel_stride] = plane.reshape(rows, -1)
    return memory.tobytes()[: (rows - 1) * stride + (row - 1) * pixel_stride + 1]


def test_row_0_is_the_top(convert):
    assert convert(np.array([[10, 20, 30], [40, 50, 60]], np.uint8), format="GRAY")[..., 0].tolist() == [
        [10, 20, 30],
        [40, 50, 60],
    ]


@pytest.mark.parametrize("size", [(1, 2), (3, 2), (1, 1), (5, 3)])
def test_rgb_rows_need_no_alignment(convert, size):
    data = bytes(range(1, 1 + 3 * size[0] * size[1]))
    assert convert(data, "RGB", size, dtype="uint8").tobytes() == data


@pytest.mark.parametrize("missing", [0, 2])
def test_a_camera_frame_with_padded_rows(convert, missing):
    frame = bytes([128] * 4 + [255] * 2) * 3
    assert np.unique(
        convert(frame[: len(frame) - missing], "NV21", (4, 2), stride=6, yuv_range="full")
    ).tolist() == [128]


@pytest.mark.parametrize("size", [(8, 6), (7, 5), (1, 1)])
def test_every_form_of_yuv_gives_the_same(convert, size):
    width, height = size
    y, (u, v) = noise(height, width), noise(2, (height + 1) // 2, (width + 1) // 2, seed=1)
    vu, full = np.stack([v, u], -1), lambda plane, stride: padded(plane, stride).ljust(len(plane) * stride)
    wanted = convert(y.tobytes() + vu.tobytes(), "NV21", size, size=(9, 9))
    forms = [
        (y.tobytes() + vu[..., ::-1].tobytes(), "nv12", 0),
        (bytearray(y.tobytes() + u.tobytes() + v.tobytes()), "YUV_I420", 0),
        (memoryview(full(y, 12) + padded(vu, 12)), "NV21", 12),
        (full(y, 12) + full(u, 6) + padded(v, 6), "I420", 12),
        (full(y, 12) + full(u, 12) + padded(v, 12), "I420", 12),
        (full(y, 12) + full(u, 6) + full(v, 6) + bytes(4096), "I420", 12),
        ((y, u, v), None, 0),
        ([y, vu], "NV21", 0),
        (
            (Plane(padded(y, 16), 16), Plane(padded(u, 10, 2), 10, 2), Plane(padded(v, 4), 4)),
            "YUV_420_888",
            0,
        ),
        (np.frombuffer(y.tobytes() + vu.tobytes(), np.int8), "NV21", 0),
    ]
    for frame, format, stride in forms:
        assert gap(convert(frame, format, size, stride=stride, size=(9, 9)), wanted) == 0


def test_views_of_arrays(convert):
    image = noise(9, 12, 4)
    for view in (
        image[::-1, ::2],
        image[..., 2::-1],
        np.asfortranarray(image),
        image[..., 0],
        image.astype(np.int64),
    ):
        assert gap(convert(view), convert(np.array(view, np.uint8, order="C"))) == 0
    assert gap(convert(image, "RGBA", (10, 9), stride=48), image[:, :10, :3]) == 0


def saved(image, path, **options):
    image.save(path, **options)
    return path


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(convert, tmp_path, orientation):
    upright, exif = noise(4, 6, 3), Image.Exif()
    exif[0x0112] = orientation
    turned = upright.swapaxes(0, 1) if orientation > 4 else upright
    rows, columns = [(1, 1), (1, -1), (-1, -1), (-1, 1), (1, 1), (-1, 1), (-1, -1), (1, -1)][orientation - 1]
    path = saved(Image.fromarray(turned[::rows, ::columns]), tmp_path / "photo.png", exif=exif)
    with Image.open(path) as opened:
        for frame in (path, str(path), path.read_bytes(), opened):
            assert gap(convert(frame), upright) == gap(convert(frame, "RGB", (2, 2)), upright) == 0


def test_palettes_16_bits_and_other_modes(convert, tmp_path):
    indexed = Image.fromarray(np.array([[0, 1]], np.uint8)).convert("P")
    indexed.putpalette([10, 20, 30, 40, 50, 60])
    assert convert(saved(indexed, tmp_path / "p.png", transparency=1), format="RGBA").tolist() == [
        [[10, 20, 30, 255], [40, 50, 60, 0]]
    ]
    deep = Image.fromarray(np.array([[0, 0x1234, 0xFFFF]], np.uint16))
    for name in ("deep.png", "deep.tiff"):
        assert convert(saved(deep, tmp_path / name), format="GRAY").ravel().tolist() == [0, 0x12, 255]
    for mode, colour, rgba in (
        ("1", 1, [255] * 4),
        ("LA", (7, 9), [7, 7, 7, 9]),
        ("CMYK", (255, 0, 0, 0), [0, 255, 255, 255]),
    ):
        assert convert(Image.new(mode, (1, 1), colour), "BGR", format="RGBA").ravel().tolist() == rgba


def test_raw_and_numpy_files(convert, tmp_path):
    frame = noise(6, 4)
    frame.tofile(tmp_path / "frame.yuv")
    np.save(tmp_path / "frame.npy", frame)
    assert gap(convert(tmp_path / "frame.yuv", "NV21", (4, 4)), convert(tmp_path / "frame.npy", "NV21")) == 0


@pytest.mark.parametrize("dtype", ["f1", "u1", "f4"])
@pytest.mark.parametrize("components", [1, 3, 4])
def test_a_texture_with_the_users_settings(convert, users_context, dtype, components):
    image = noise(5, 7, components)
    texture = users_context.texture(
        (7, 5), components, image / np.float32(255) if dtype == "f4" else image, dtype=dtype
    )
    texture.filter, texture.swizzle = (moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR), "1GR0"
    users_context.enable(moderngl.BLEND)
    options = {"size": (9, 4), "format": "BGRA", "rounding": "late"}
    assert gap(convert(texture, **options), convert(image, **options)) < 0.001
    assert (texture.swizzle, users_context.error) == ("1GR0", "GL_NO_ERROR")


def test_an_srgb_texture_is_not_decoded(convert, users_context):
    image = noise(5, 7, 4)
    assert (
        gap(convert(users_context.texture((7, 5), 4, image, internal_format=0x8C43), format="RGBA"), image)
        == 0
    )


def test_yuv_textures(convert, users_context):
    y, vu = noise(5, 7), noise(3, 4, 2)
    textures = users_context.texture((7, 5), 1, y), users_context.texture((4, 3), 2, vu)
    assert gap(convert(textures, "NV21"), convert((y, vu), "NV21")) == 0
    with pytest.raises(tp.TexpackError, match="as a pair of textures"):
        convert(textures[0], "NV21")


def test_bad_frames_leave_the_converter_usable(device, tmp_path):
    png = io.BytesIO()
    Image.fromarray(noise(20, 20, 3)).save(png, "PNG")
    (tmp_path / "cut.png").write_bytes(png.getvalue()[:300])
    (tmp_path / "text.jpg").write_text("hello")
    good, wide = noise(18), device.max_texture_size + 2
    with tp.image.Converter("NV21", (4, 2), stride=6) as convert:
        wanted = convert(good)
        for frame, keywords, message in [
            (good[:15], {}, "with stride 6 needs 16 bytes, but 15 were given"),
            (b"", {}, "but 0 were given"),
            (good, {"stride": 3}, "stride is 3 bytes, but a row takes 4"),
            (good, {"source_size": (0, 2)}, "each at least 1"),
            (good, {"source_size": (10**6, 2)}, "past the limit"),
            (noise(3 * wide), {"source_size": (wide, 2)}, f"allows {device.max_texture_size} a side"),
            (good, {"matrix": np.full((3, 3), np.nan)}, "must be finite"),
            (good, {"matrix": np.zeros((3, 3))}, "last row is zero"),
            (good, {"matrix": np.eye(2)}, "3x3, 2x3 or 4x4"),
            (good / 255, {}, "holds bytes, but this one is float64"),
            (good.astype(int) + 300, {}, "levels from 0 to 255"),
            (None, {}, "A frame is an array, bytes, .*got None"),
            (noise(2, 4), {"stride": 0}, "needs 12 bytes, but 8"),
            (noise(2, 4, 3), {}, "is not one NV21 frame"),
            ((bytes(12), bytes(2), bytes(2)), {}, "Give U and V as tp.image.Plane"),
            ((Plane(good), Plane(b"x", 0, 2), Plane(good)), {}, "The U plane needs 3 bytes, but 1"),
            ((noise(2, 4), noise(2, 2), noise(1, 2)), {}, r"U plane must have shape \(1, 2\)"),
            (tmp_path / "missing.png", {}, "No such file"),
            (tmp_path / "cut.png", {}, "damaged or cut short"),
            (tmp_path / "text.jpg", {}, "not an image of a known kind"),
            (tmp_path, {}, "cannot be read"),
        ]:
            for call in (convert, convert.submit):
                with pytest.raises(tp.TexpackError, match=message):
                    call(frame, **keywords)
            assert gap(convert(good), wanted) == 0
