import json

import pytest
from helpers import DATA

import texpack as tp

WRONG = "vec4 compute(ivec3 texel) { return gain * (fetch_b(texel) - fetch_a(texel)); }"
RIGHT = WRONG.replace("gain *", "-gain *")


def flipping(array, plan):
    return tp.reference.pack(array, plan.layout)[::-1]


@pytest.fixture
def failure(device):
    layout = tp.layout("h w -> | h | w/4 | w%4")
    inputs = dict.fromkeys("ab", layout)
    return tp.check_kernel(WRONG, lambda a, b: 2 * (a - b), inputs, layout, uniforms={"gain": 2.0})


def test_a_kernel_fails_again_until_it_is_fixed(failure):
    again = tp.replay(failure.replay_file)
    assert (again.ok, again.shapes, again.causes) == (False, failure.shapes, failure.causes)
    assert again.mismatches == failure.mismatches
    assert tp.replay(failure.replay_file, source=RIGHT)


def test_a_packer(tmp_path):
    path = tp.check_packer(flipping, save_to=tmp_path / "here").replay_file
    assert (
        [*(tmp_path / "here").iterdir()]
        == [path]
        == [tp.check_packer(flipping, save_to=path.parent).replay_file]
    )
    assert "Nothing was run" in str(tp.replay(path))
    assert tp.replay(path).causes[0].kind == "rows_flipped"
    assert not tp.replay(path, packer=flipping)
    assert tp.replay(path, packer=lambda array, plan: tp.reference.pack(array))
    with pytest.raises(tp.TexpackError, match="Leave out source"):
        tp.replay(path, source=RIGHT)


def test_a_packer_that_raised():
    assert tp.replay(tp.check_packer(lambda array, plan: 1 / 0).replay_file).causes[0].kind == "raised"


def test_a_folder_that_cannot_be_written_loses_no_report(tmp_path):
    (tmp_path / "file").touch()
    report = tp.check_packer(flipping, save_to=tmp_path / "file")
    assert (report.ok, report.replay_file, "was not saved" in str(report)) == (False, None, True)


@pytest.mark.parametrize(
    ("subject", "ok"), [("kernel", False), ("packer", False), ("case", True), ("command", False)]
)
def test_files_of_version_1(device, subject, ok):
    assert tp.replay(DATA / f"failure_{subject}_v1.json").ok == ok


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved(failure, encoding):
    path = failure.replay_file
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert tp.replay(path).causes == failure.causes


def test_a_newer_version_is_refused(failure):
    path = failure.replay_file
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(tp.TexpackError, match="needs a newer texpack"):
        tp.replay(path)


def damaged(value):
    """Copies with one part missing or of another type."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for part in (..., None, -1, "x", [[]], *damaged(value[key])):
            copy = value.copy()
            copy[key] = part
            if part is ...:
                del copy[key]
            yield copy


@pytest.mark.parametrize("subject", ["kernel", "case"])
@pytest.mark.sampled(1)
def test_a_damaged_file_gives_no_other_exception(device, tmp_path, subject):
    path, refused = tmp_path / "damaged.json", 0
    whole = (DATA / f"failure_{subject}_v1.json").read_text()
    texts = [*map(json.dumps, damaged(json.loads(whole))), whole[:200], "", "[" * 100000]
    for text in texts:
        path.write_text(text)
        try:
            str(tp.replay(path))
        except tp.TexpackError:
            refused += 1
    assert refused > len(texts) / 2
