"""Real runtimes that name their code in perf maps and jitdumps."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import pprof
from support.conda import environment
from support.everprof import EVERPROF, PROGRAMS, run, running
from support.jit import NAMESPACES, attached

JULIA_PROGRAMS = PROGRAMS / "julia"
NOBODY = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
CALL_LINES = {"fifty": 16, "thirty": 17, "twenty": 18}


@pytest.fixture(scope="module")
def julia():
    return environment("julia") / "bin/julia"


@pytest.fixture
def shared_path():
    """A folder that any user can use, with a copy of everprof and the programs."""
    with tempfile.TemporaryDirectory() as name:
        shutil.copy(EVERPROF, name)
        shutil.copytree(JULIA_PROGRAMS, name, dirs_exist_ok=True, copy_function=shutil.copyfile)
        os.chmod(name, 0o777)
        yield Path(name)


def record(directory, *command, user=(), **variables):
    """Also checks that nothing is left behind."""
    program = directory / "everprof" if user else EVERPROF
    env = {"PATH": os.environ["PATH"], "HOME": str(directory), "TMPDIR": str(directory), **variables}
    output = run(*user, program, "record", "-o", "p.pb.gz", "--", *command, cwd=directory, env=env).stdout
    profile = pprof.read(directory / "p.pb.gz")
    for pid in {sample.labels["pid"] for sample in profile.samples}:
        assert not any(Path("/tmp").glob(f"perf*-{pid}.map")) and not Path(f"/tmp/jit-{pid}.dump").exists()
    assert not any(directory.glob("everprof-jit-*")) and not (directory / ".debug").exists()
    return profile, output


def is_whole(sample):
    """Julia's tasks and Erlang's processes have stacks of their own."""
    return sample.whole or sample.names[-1] in ("start_task", "erts_beamasm:normal_exit/0")


def assert_whole_and_named(profile):
    assert profile.share(is_whole, among=lambda sample: sample.user) >= 0.99
    assert profile.share(lambda sample: "[generated code]" in sample.names) <= 0.01


def assert_julia_shares(profile):
    assert_whole_and_named(profile)
    for (name, line), share in zip(CALL_LINES.items(), (0.5, 0.3, 0.2), strict=True):
        found = profile.share(lambda s, n=name: s.calls("rounds", n, "spin"), lambda s: "spin" in s.names)
        assert found == pytest.approx(share, abs=0.05)
        places = {
            (Path(caller.file).name, caller.line, caller.mapping.path)
            for sample in profile.samples
            for callee, caller in zip(sample.frames, sample.frames[1:], strict=False)
            if callee.name == name
        }
        assert places == {("shares.jl", line, "[jit:julia]")}


@pytest.mark.parametrize("user", [(), NOBODY], ids=["root", "nobody"])
def test_julia_as_a_command(julia, shared_path, user):
    assert_julia_shares(record(shared_path, julia, "shares.jl", user=user)[0])


@pytest.mark.parametrize("contained", [False, True])
def test_julia_attached_later(julia, tmp_path, contained):
    shutil.copy(JULIA_PROGRAMS / "shares.jl", tmp_path)
    command = julia, "shares.jl", "wait"
    if contained:
        hidden = tmp_path / "hidden"
        hidden.mkdir()
        script = f'mount -t tmpfs none {hidden}; exec "$@"'
        command = *NAMESPACES, "sh", "-ec", script, "sh", *command
    env = {**os.environ, "ENABLE_JITPROFILING": "1", "JITDUMPDIR": str(tmp_path / "hidden")}
    with running(*command, cwd=tmp_path, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        pid = int(run("pgrep", "-P", process.pid).stdout) if contained else process.pid
        assert_julia_shares(attached(process, pid, tmp_path))


def test_julia_agrees_with_its_own_profiler(julia, tmp_path):
    profile, output = record(tmp_path, julia, JULIA_PROGRAMS / "heat.jl", 8000, "profile")
    own = {name: int(count) for count, _, name in (line.partition(" ") for line in output.splitlines())}
    names = "radiate!", "change", "relax!"
    ours = {name: profile.total(lambda sample, n=name: sample.calls("simulate", n)) for name in names}
    print(ours, {name: own[name] for name in names})
    assert_whole_and_named(profile)
    assert max(names, key=ours.get) == max(names, key=own.get)
    for name in names:
        assert ours[name] / sum(ours.values()) == pytest.approx(
            own[name] / sum(map(own.get, names)), abs=0.06
        )
    assert profile.share(lambda sample: sample.calls("exec_options", "include")) > 0.5, "the image's names"


PYTHON = """
import os, time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(10000): pass
class Job:
    def fifty(self): spin(0.5)
    def thirty(self): spin(0.3)
def main():
    Job().fifty()
    if os.fork():
        Job().thirty()
        os.wait()
    else:
        def twenty(): spin(0.2)
        twenty()
main()
"""


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
def test_python_without_root(shared_path, version):
    profile, _ = record(
        shared_path, environment(f"python={version}") / "bin/python", "-c", PYTHON, user=NOBODY
    )
    assert_whole_and_named(profile)

    def chain(sample):
        return [
            f.name for f in reversed(sample.frames) if f.mapping and f.mapping.path == "[interpreted:python]"
        ]

    for name, share in {"Job.fifty": 0.5, "Job.thirty": 0.3, "main.<locals>.twenty": 0.2}.items():
        found = profile.share(
            lambda s, n=name: chain(s) == ["<module>", "main", n, "spin"], lambda s: "spin" in s.names
        )
        assert found == pytest.approx(share, abs=0.05)


RUBY = "def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)\n40.times { fib(30) }"
ERLANG = "#!/usr/bin/env escript\n-module(s).\n-export([main/1]).\n-mode(compile).\n" + (
    "fib(N) when N < 2 -> N;\nfib(N) -> fib(N - 1) + fib(N - 2).\nmain(_) -> fib(39).\n"
)


@pytest.mark.parametrize(
    "language, command, source, name",
    [("ruby", ("ruby", "--yjit"), RUBY, "fib"), ("erlang", ("escript",), ERLANG, "s:fib/1")],
    ids=["ruby", "erlang"],
)
def test_runtimes_whose_switch_is_an_option(tmp_path, language, command, source, name):
    prefix = environment("ruby", "erlang", name="ruby-erlang")
    (tmp_path / "program").write_text(source)
    profile, _ = record(tmp_path, *command, "program", PATH=f"{prefix}/bin:{os.environ['PATH']}")
    leaves = [sample for sample in profile.samples if sample.names[0] == name]
    assert profile.share(lambda sample: sample.names[0] == name) > 0.3
    assert {sample.frames[0].mapping.path for sample in leaves} == {f"[jit:{language}]"}
    assert profile.share(is_whole, lambda sample: sample.names[0] == name) > 0.95
