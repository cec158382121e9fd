import json
import re
import time
from functools import cache

import moderngl
import pytest

import texpack as tp
from texpack.cli import main
from texpack.conformance import parallel, runner, suite
from texpack.conformance.cases import recorded as recorded_cases
from texpack.languages.glsl.accessors import _accessors

every_case = cache(suite.build)


def names(cases):
    return [case.name for case in cases]


def test_a_sample_of_the_suite_passes(own_device):
    """.ci/run runs every case, from the installed package."""
    results = [runner.run_case(case, own_device) for case in every_case()[::17]]
    assert [(result.case.name, result.message) for result in results if result.outcome != "passed"] == []
    recorded = sum("/recorded/" in name for name in names(every_case()))
    assert recorded == 2044 + 160 + 14 + 7  # textures, MNN's frames, MediaPipe's frames, models
    assert len(every_case()) - recorded >= 5000
    assert own_device.live_textures == 0


def test_every_pair_of_layouts_is_covered():
    pairs = {(case.name.split("/")[0], case.name.split("/")[-1]) for case in every_case()}
    assert pairs >= {
        (source, f"to({target})") for source in tp.layout_names() for target in tp.layout_names()
    }


def test_names_are_stable():
    """Users' known-failures files hold these names."""
    packed = names(suite.build(["packed"]))
    for name in [
        "2x55/ascending",
        "2x8190/ascending",
        "2x17/ascending/limit16",
        "5x7/special",
        "0x4/ascending",
    ]:
        assert f"packed/{name}" in packed


def test_the_seed_changes_only_the_random_cases():
    first, second = (set(names(suite.build(["packed"], seed))) for seed in (0, 1))
    assert 20 < len(first - second) <= 50


def test_shards_part_the_cases():
    shards = [names(suite.select(every_case(), shard=(number, 7))) for number in range(1, 8)]
    assert sorted(name for shard in shards for name in shard) == sorted(set(names(every_case())))


def test_a_whole_name_selects_one_case():
    assert names(suite.select(every_case(), ["packed/2x2/ascending"])) == ["packed/2x2/ascending"]
    assert len(suite.select(every_case(), ["packed/2x2/*limit"])) > 1


def failures(device, keywords=("/3x5/", "constants")):
    results = [runner.run_case(case, device) for case in suite.select(suite.build(["packed"]), keywords)]
    return {result.case.name: result.message for result in results if result.outcome == "failed"}


FAULTS = {
    "swapped lanes": ("store(bits);", "store(bits.rbga);", "index (0, 1), texel (0, 0), lane G: got 6.0"),
    "dropped last column": (
        "store(bits);",
        "if (from.is_data.r && !from.is_data.g) discard; store(bits);",
        "index (0, 4), texel (2, 0), lane R: got 2.846",
    ),
    "dirty padding": ("? bits : 0u", "? bits : 1u", "padding, texel (2, 0), lane G: got 1e-45"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_in_both_programs(plant, fault):
    old, new, message = FAULTS[fault]
    plant("gather.frag", old, new)
    with tp.Device() as device:
        caught = failures(device)
    assert message in caught["packed/3x5/ascending"]
    assert "packed/2x5x3x7/special/constants" in caught


def test_a_driver_that_rewrites_nan_is_caught(plant):
    plant(
        "gather.frag",
        "store(bits);",
        "if (isnan(uintBitsToFloat(bits.g))) bits.g = 0x7fc00000u; store(bits);",
    )
    with tp.Device() as device:
        assert list(failures(device)) == ["packed/2x5x3x7/special/constants"]


@pytest.mark.parametrize(
    ("file", "old", "new", "case"),
    [
        ("convert.glsl", "lost + (kept & 1u)", "lost", "packed/float32/to(float16)"),
        ("gather.frag", "if (!is_exact) discard;", "", "packed/int32/to(uint8)"),
        ("texel_io.glsl", ">> BYTE_SHIFTS &", ">> BYTE_SHIFTS.bgra &", "packed/2x5x3x7/special/rgba8"),
        ("gather.frag", "first_row + texel.y", "texel.y % 5u", "packed/2x5x3x7/to(tflite_phwc4)"),
    ],
    ids=["ties", "overflow", "bytes", "layers"],
)
def test_a_planted_fault_in_a_conversion_is_caught(plant, file, old, new, case):
    plant(file, old, new)
    with tp.Device() as device:
        assert list(failures(device, [case])) == [case]


@pytest.mark.parametrize(
    ("kind", "method"), [(moderngl.VertexArray, "render"), (moderngl.Texture, "read_into")]
)
def test_work_that_did_not_happen_fails_though_the_pool_holds_the_answer(
    own_device, monkeypatch, kind, method
):
    assert not failures(own_device, ["packed/3x5/ascending"])
    monkeypatch.setattr(kind, method, lambda *arguments, **keywords: None)
    assert failures(own_device, ["packed/3x5/ascending"])


@pytest.mark.parametrize(
    ("change", "message"),
    [({"texels": [1, 2, 0, 9]}, "padding"), ({"width": 2}, "extent: planned")],
)
def test_a_recording_that_differs_fails(device, change, message):
    record = {
        "layout": "ort_packed",
        "shape": [2],
        "max_texture_size": 8,
        "width": 1,
        "height": 1,
        "channels": 4,
    }
    recorded_cases.check_record({**record, "texels": [1, 2, 0, 0]}, device)
    with pytest.raises(recorded_cases.Failure) as raised:
        recorded_cases.check_record({**record, "texels": [1, 2, 0, 0], **change}, device)
    assert message in str(raised.value)


def test_what_the_device_cannot_hold_is_a_skip_with_a_reason(own_device):
    own_device.max_texture_size = 2048
    result = runner.run_case(suite.select(every_case(), ["packed/2x8190/ascending"])[0], own_device)
    assert result.outcome == "skipped"
    assert "allows 2048" in result.message
    own_device.max_layers = 256
    result = runner.run_case(suite.select(every_case(), ["tflite_phwc4/1x1x3x8192/ascending"])[0], own_device)
    assert (result.outcome, "needs 2048 layers" in result.message) == ("skipped", True)


@pytest.mark.parametrize(
    ("file", "old", "new", "caught"),
    [
        ("kernel/input.glsl", "[slot.w]", "[slot.w ^ 1]", ["by_element", "by_indices"]),
        ("kernel/own_output.glsl", "tp_index(texel, lane,", "tp_index(texel, 0,", ["by_indices"]),
        ("export/accessors.glsl", "[slot.w]", "[0]", ["unpack"]),
        ("export/pack.frag", "value_at(texel, 3)", "0.0", ["pack"]),
    ],
)
@pytest.mark.sampled(1)
def test_a_planted_fault_in_the_accessors_is_caught_saved_and_replayed(
    plant, monkeypatch, tmp_path, file, old, new, caught
):
    plant(file, old, new)
    _accessors.cache_clear()
    main(
        ["conform", "--layout", "accessors", "-k", "accessors/packed/", "--json", str(tmp_path / "run.json")]
    )
    failed = json.loads((tmp_path / "run.json").read_text())["not_passed"]
    replayed = [tp.replay(case["file"]).ok for case in failed]
    monkeypatch.undo()
    _accessors.cache_clear()
    assert [case["name"].split("/")[3] for case in failed] == caught
    assert (any(replayed), tp.replay(failed[0]["file"]).ok) == (False, True)


@pytest.mark.corpus
def test_jobs_give_the_same_report(tmp_path, monkeypatch):
    def junit(*options):
        file = tmp_path / "a.xml"
        status = main(["conform", "--layout", "ncnn_pack4", "--junit", str(file), *options])
        return status, re.sub(r' time(stamp)?="[^"]*"', "", file.read_text())

    helped, answers = [], parallel._answers
    monkeypatch.setattr(parallel, "_answers", lambda *given: helped.append(1) or answers(*given))
    monkeypatch.setattr(parallel, "_taken", waiting_for(helped, parallel._taken))
    assert junit("--jobs", "2") == junit("--jobs", "1")
    helped.clear()
    monkeypatch.setattr(
        parallel, "_answers", lambda _, batch: helped.append(1) or [("failed", "only there", 0)] * len(batch)
    )
    status, report = junit("--jobs", "2")
    assert (status, "only there" in report) == (1, True)


def waiting_for(helped, taken):
    """The first process takes nothing until a helper has."""

    def later(take):
        deadline = time.monotonic() + 60
        while take.__name__ == "popleft" and not helped:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return taken(take)

    return later
