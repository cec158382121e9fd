import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import moderngl
import pytest
from helpers import assert_same_bits, run_python

import texpack as tp
from texpack.backends.gl import contexts, window_system
from texpack.backends.gl.moderngl_internals import is_released

TENSOR = tp.ascending((3, 5))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="EGL and fork are Linux's")


def test_choice_by_index_and_by_name(device):
    with tp.Device(index=device.index) as first, tp.Device(name=device.renderer[1:6].upper()) as second:
        assert first.renderer == second.renderer == device.renderer


@pytest.mark.parametrize("choice", [{"index": 99}, {"index": -1}, {"name": "no such GPU"}])
def test_a_missing_device_lists_the_others(device, choice):
    with pytest.raises(tp.DeviceError) as raised:
        tp.Device(**choice)
    assert f"{device.index}: {device.renderer}" in str(raised.value)


def test_hardware_is_preferred_and_a_broken_device_is_passed_over(monkeypatch):
    real_open, renderers = contexts._open, ["llvmpipe", None, "NVIDIA T4", "NVIDIA L4"]

    def fake_open(index):
        if renderers[index] is None:
            raise tp.DeviceError("it did not start")
        real = real_open(0)
        return contexts.Adapter(index, renderers[index], real.context, real.binding)

    monkeypatch.setattr(contexts, "_open", fake_open)
    monkeypatch.setattr(contexts, "indices", lambda: list(range(len(renderers))))
    assert [tp.Device().index, tp.Device(name="l4").index, tp.Device(0).index] == [2, 3, 0]
    with pytest.raises(tp.DeviceError, match="did not start"):
        tp.Device(1)
    with pytest.raises(tp.DeviceError, match=r"(?s)renders in software.*0: llvmpipe"):
        tp.Device(0, require_hardware=True)


@linux_only
@pytest.mark.parametrize(
    ("newest", "asked"), [(460, [460]), (430, [460, 450, 430]), (330, [460, 450, 430, 410, 330])]
)
def test_the_newest_version_is_asked_for_since_nvidia_gives_no_more(monkeypatch, newest, asked):
    create, versions = moderngl.create_context, []

    def create_up_to_newest(version, **settings):
        versions.append(version)
        if version > newest:
            raise Exception("eglCreateContext failed")
        return create(330, **settings)

    monkeypatch.setattr(moderngl, "create_context", create_up_to_newest)
    with tp.Device(0):
        assert versions == asked


def test_two_devices_do_not_mix():
    with tp.Device() as first, tp.Device() as second:
        one, two = tp.pack(TENSOR, device=first), tp.pack(-TENSOR, device=second)
        assert one.texture.glo == two.texture.glo
        assert_same_bits(one.numpy(), TENSOR)
        first.release()
        one.release()
        assert_same_bits(two.numpy(), -TENSOR)


def test_a_released_device_refuses_work(own_device):
    tensor = tp.pack(TENSOR, device=own_device)
    own_device.release()
    for use in (tensor.numpy, tensor.texels, lambda: tp.pack(TENSOR, device=own_device)):
        with pytest.raises(tp.TexpackError, match="released"):
            use()
    assert window_system.current() is None


def test_a_released_default_is_replaced():
    tp.Device.default().release()
    assert_same_bits(tp.pack(TENSOR).numpy(), TENSOR)


def test_a_device_lives_as_long_as_its_tensors():
    tensor = tp.pack(TENSOR, device=tp.Device())
    context, device = tensor.device.backend.session.context, weakref.ref(tensor.device)
    gc.collect()
    assert_same_bits(tensor.numpy(), TENSOR)
    del tensor
    assert device() is None
    assert is_released(context)


def test_any_thread_may_call_and_drop(device, own_device):
    def work(number):
        tensor = tp.ascending((number % 7 + 1, 5)) + number
        packed = tp.pack(tensor, device=(device, own_device)[number % 2])
        assert_same_bits(packed.numpy(), tensor)
        return packed, tensor

    with ThreadPoolExecutor(8) as threads:
        for packed, tensor in threads.map(work, range(400)):
            assert_same_bits(packed.texels(), tp.reference.pack(tensor))
    del packed
    assert own_device.live_textures == 0


def test_a_release_during_reads_gives_data_or_an_error(device):
    def read(tensor):
        try:
            return tensor.numpy().tolist()
        except tp.TexpackError as error:
            return "released" in str(error)

    with ThreadPoolExecutor(3) as threads:
        for _ in range(50):
            tensor = tp.pack(TENSOR)
            reads = threads.map(read, [tensor] * 3)
            tensor.release()
            tp.pack(-TENSOR)
            assert all(result in (True, TENSOR.tolist()) for result in reads)


def test_a_deadlock_is_an_error(own_device, device):
    both_hold = threading.Barrier(2)

    def cross(held, wanted):
        with held.current():
            both_hold.wait()
            return tp.pack([1.0], device=wanted).numpy()

    with tp.Device() as other, ThreadPoolExecutor(2) as threads:
        results = [threads.submit(cross, own_device, other), threads.submit(cross, other, own_device)]
        assert any("wait for the other" in str(result.exception()) for result in results)


@linux_only
def test_ctrl_c_at_any_moment_leaves_everything_in_order():
    script = """
        import os, random, signal, time, helpers, texpack as tp
        from concurrent.futures import ThreadPoolExecutor
        from texpack.backends.gl import window_system
        tp.pack([1.0]).numpy()
        context, choose, thread = helpers.create_context(), random.Random(0), ThreadPoolExecutor(1)
        users = window_system.current()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, choose.uniform(0.0001, 0.002))
                give_up = time.monotonic() + 0.1  # Python drops an exception that lands in a finaliser.
                while time.monotonic() < give_up:
                    tp.pack([1.0]).numpy()
            except KeyboardInterrupt:
                print("stopped")
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert window_system.current() == users
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
            assert thread.submit(lambda: tp.pack([2.0]).numpy()).result(10) == [2]
    """
    done = run_python("-c", script)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("stopped") > 250


FORK = """
    import os, sys, texpack as tp, helpers
    {before}
    if os.fork() == 0:
        for use in ({uses}):
            try:
                print(use(), flush=True)
            except tp.DeviceError as error:
                print("spawn" in str(error), flush=True)
        # As multiprocessing does: NVIDIA's exit handlers, run in a child, take the parent down too.
        os._exit(0) if os.path.exists("/dev/nvidiactl") else sys.exit()
    assert os.wait()[1] == 0
    print(tp.pack([2.0]).numpy())
"""


@linux_only
@pytest.mark.parametrize(
    ("before", "uses", "printed"),
    [
        (
            "t = tp.pack([1.0])",
            "t.numpy, t.release, tp.Device, lambda: tp.pack([1.0])",
            "True None True True",
        ),
        ("context = helpers.create_context()", "tp.Device,", "True"),
        ("", "lambda: tp.pack([1.0]).numpy(),", "[1.]"),
    ],
    ids=["after texpack", "after the user's context", "before any context"],
)
def test_a_forked_child(before, uses, printed):
    done = run_python("-W", "ignore", "-c", FORK.format(before=before, uses=uses))
    assert (done.stdout.split(), done.stderr) == ([*printed.split(), "[2.]"], "")


def test_exit_with_live_objects_is_quiet():
    script = """
        import atexit, texpack as tp
        kept = tp.pack([1.0], device=tp.Device()), tp.pack([1.0]).texture
        atexit.register(lambda: print(kept[0].numpy()))
    """
    done = run_python("-c", script)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[1.]\n", "")
