"""Every user's shader can be stopped, and a right one is not stopped."""

import signal
import subprocess
import sys
import textwrap
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pytest
from helpers import run_python

import texpack as tp
from texpack.backends import isolation, worker_for
from texpack.backends.base import CompiledShader, Job, Resource, Spec
from texpack.languages.bindings import TARGET

COPY = "vec4 compute(ivec3 texel) { return fetch_a(texel); }"
ENDLESS = """vec4 compute(ivec3 texel) {
    vec4 x = fetch_a(texel);
    while (texel.x > 1 && abs(x.r) < 9.0) x.r = -x.r;
    return x; }"""
A = {"a": "packed"}


def test_an_endless_shader_and_its_replay_are_stopped_by_default(softpipe):
    """On softpipe, since llvmpipe ends every loop by itself."""
    script = f"""
        import texpack as tp, texpack.backends.isolation
        texpack.backends.isolation.BASE_SECONDS = 2
        report = tp.check_kernel({ENDLESS!r}, abs, {A}, shapes=[(1, 5)], shrink=False)
        print(report.causes[0].kind, tp.replay(report.replay_file).causes[0].kind, tp.pack([1.0]).numpy())
    """
    assert run_python("-c", script, GALLIUM_DRIVER="softpipe").stdout == "timeout timeout [1.]\n"


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_an_endless_shader(softpipe, monkeypatch):
    script = f"""
        import signal, texpack as tp, texpack.backends.isolation as isolation
        signal.signal(signal.SIGINT, signal.default_int_handler)
        wait = isolation.Child.next_reply
        def announce(child, seconds):
            if seconds == 600:
                print("running", flush=True)
            return wait(child, seconds)
        isolation.Child.next_reply = announce
        try:
            tp.check_kernel({ENDLESS!r}, abs, {A}, shapes=[(1, 5)], timeout=600)
        except KeyboardInterrupt:
            print(tp.check_kernel({COPY!r}, lambda a: a, {A}, shapes=[(1, 5)]).ok)
    """
    monkeypatch.setenv("GALLIUM_DRIVER", "softpipe")
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            for _ in range(2):  # The wait starts afresh after the warm-up.
                process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0].split()[-1] == "True"
        finally:
            process.kill()


def test_checks_on_one_device_share_a_worker(device, users_context):
    for chosen in (device, users_context):
        children = []
        for _ in range(2):
            assert tp.check_kernel(COPY, lambda a: a, A, shapes=[(3,)], device=chosen)
            with worker_for(tp.device.as_device(chosen).backend, is_required=True) as worker:
                assert worker.call(attrgetter("session.drawer.compiles"), (), 60) > 0
                children.append(worker._child)
        assert children[0] is children[1]


def test_a_context_that_no_other_process_can_open_still_runs_kernels(users_context):
    device = tp.Device.from_context(users_context)
    device.backend.info.request = replace(device.backend.info.request, name="only in this process")
    report = tp.check_kernel(COPY, lambda a: a, A, shapes=[(3,)], device=device)
    assert (report.ok, "Not tried: a time limit" in str(report)) == (True, True)
    with pytest.raises(tp.DeviceError, match="No GL device"):
        tp.check_kernel(COPY, lambda a: a, A, device=device, timeout=5)


def test_a_released_device_runs_nothing(own_device):
    own_device.release()
    with pytest.raises(tp.errors.ReleasedError):
        tp.check_kernel(COPY, lambda a: a, A, device=own_device)


def test_the_clock_starts_after_compiling(monkeypatch):
    events = []

    class Recorder(CompiledShader):
        bindings, local_size = {}, ()

        def compile(self, source, stage):
            events.append("compile")
            return self

        def warm_up(self, job):
            events.append("warm up")

        def run(self, job):
            events.append("run")

    monkeypatch.setattr(isolation, "_programs", isolation.OrderedDict())
    monkeypatch.setattr(isolation, "_replies", lambda: None)
    monkeypatch.setattr(isolation, "_write", lambda _, message: events.append(message.decode()))
    for side in (3, 5, 4):  # llvmpipe compiles again for a power of two.
        isolation._run(
            Recorder(),
            "",
            "fragment",
            Job({}, {TARGET: Resource(Spec(side, 3, 4, np.dtype("f4")), None)}, ()),
        )
    warm_up = ["compiling", "warm up", "compiled"]
    assert events == ["compiling", "compile", "compiled", *warm_up, "run", "run", *warm_up, "run"]


def test_compiling_has_a_limit_and_an_error_of_its_own(device, monkeypatch):
    monkeypatch.setattr(isolation, "COMPILE_SECONDS", 0)
    source = COPY.replace("fetch_a(texel)", "sin(" * 200 + "fetch_a(texel)" + ")" * 200)
    with pytest.raises(tp.DeviceError, match="did not finish compiling"):
        tp.check_kernel(source, lambda a: a, A)


def test_the_budget_for_added_shapes_counts_invocations(device):
    source = """#version 430
    layout(local_size_x = 512) in;
    buffer A { float a[]; }; buffer B { float b[]; }; uniform uint count;
    void main() {
        uint row = gl_WorkGroupID.x + 512u * gl_WorkGroupID.y;
        if (gl_LocalInvocationID.x == 0u && row < count) b[row] = a[row];
    }"""
    report = tp.check_kernel(
        source,
        lambda a: a,
        {"a": "webgpu_buffer"},
        "webgpu_buffer",
        shapes="n",
        uniforms=lambda a, b: {"count": a.size},
        workgroups=lambda a, b: (min(a.size, 512), -(-a.size // 512)),
    )
    assert (report.ok, "n up to 3,072" in str(report), "invocations are over the budget" in str(report)) == (
        True,
    ) * 3
