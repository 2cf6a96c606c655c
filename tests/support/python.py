"""What every version of CPython must show. A test module inherits a class and provides `python`."""

import functools
import subprocess
from pathlib import Path

import pytest

from support import pprof
from support.everprof import BUILD, EVERPROF, PROGRAMS, TESTS, everprof, run, running

PHASES, BRIEF, HOSTILE = (PROGRAMS / "python" / f"{name}.py" for name in ("phases", "brief", "hostile"))
MAPPING = "[interpreted:python]"
UNREADABLE = "[unreadable Python frame]"
SHARES = {"half": 0.5, "third": 0.3, "fifth": 0.2}
OWN_NAMESPACES = "unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"


def record(folder, *arguments, **options):
    everprof("record", "--no-kernel", "-o", folder / "python.pb.gz", *arguments, **options)
    return pprof.read(folder / "python.pb.gz")


def frames_of(sample):
    """The Python frames, the outermost first."""
    return [frame for frame in reversed(sample.frames) if frame.mapping and frame.mapping.path == MAPPING]


def chain_of(sample):
    return [frame.name for frame in frames_of(sample)]


def has(name):
    return lambda sample: name in chain_of(sample)


def burns_in(name):
    return lambda sample: name in chain_of(sample) and chain_of(sample)[-1] == "burn"


def has_chain(*names):
    return lambda sample: chain_of(sample)[-len(names) :] == list(names)


def passes(*names):
    """Whether these functions are on the stack in this order, the outermost first."""

    def test(sample):
        stack = reversed(sample.names)
        return all(name in stack for name in names)

    return test


@functools.cache
def line_of(comment):
    lines = enumerate(PHASES.read_text().splitlines(), 1)
    return next(number for number, line in lines if line.endswith(f"# {comment}"))


def spins(sample):
    return frames_of(sample)[-1].line == line_of("spin")


def minor_of(python):
    return int(run(python, "-c", "import sys; print(sys.version_info[1])").stdout)


def check_shares(profile, path=PHASES):
    """Names, files, lines and the split of phases.py's `shares`."""

    def works(sample):
        return any(burns_in(f"Work.{name}")(sample) for name in SHARES)

    def is_placed(name):
        wanted = [("shares", line_of(f"calls {name}")), (f"Work.{name}", line_of(name))]
        return lambda sample: [(frame.name, frame.line) for frame in frames_of(sample)[-3:-1]] == wanted

    assert profile.share(works, among=has("shares")) > 0.97
    assert profile.total(works) > 200
    for name, share in SHARES.items():
        assert profile.share(has(f"Work.{name}"), among=works) == pytest.approx(share, abs=0.07)
        assert profile.share(is_placed(name), among=burns_in(f"Work.{name}")) == 1
    assert profile.share(spins, among=works) > 0.9
    assert profile.share(lambda sample: sample.whole, among=works) > 0.99
    for sample in filter(works, profile.samples):
        frames = frames_of(sample)
        assert [(frame.name, frame.line) for frame in frames[:2]] == [
            ("<module>", line_of("main")),
            ("main", line_of("phase")),
        ]
        assert {frame.file for frame in frames} == {str(path)}
        assert frames[-1].start_line == line_of("burns")


class Frames:
    """One run of every phase, as a command."""

    @pytest.fixture(scope="class")
    def profile(self, python, tmp_path_factory):
        phases = ["shares"] * 6 + ["callback", "generators", "coroutines", "constructors", "threads"]
        command = python, PHASES, 0.1, *phases, "forks", "deep", "wide", "reuse"
        return record(tmp_path_factory.mktemp("python"), "--", *command)

    def test_names_lines_and_shares(self, profile):
        check_shares(profile)

    def test_stacks_are_whole_and_named(self, profile):
        assert profile.share(lambda sample: sample.whole, among=lambda sample: sample.user) > 0.99
        assert profile.share(lambda sample: UNREADABLE in sample.names) < 0.01
        assert profile.share(lambda sample: "_PyEval_EvalFrameDefault" in sample.names) < 0.02

    def test_callback_from_c(self, profile, python):
        compare = "callback.<locals>.compare" if minor_of(python) >= 11 else "compare"

        def deflates(sample):
            return "deflate" in sample.names

        def in_order(sample):
            sort = next((name for name in sample.names if "qsort" in name), "qsort")
            return passes("Py_BytesMain", "main", "callback", "ffi_call", sort, compare, "deflate")(sample)

        assert profile.share(in_order, among=deflates) == 1

    @pytest.mark.parametrize(
        "chain",
        [
            ("main", "generators", "relay", "produce"),
            ("Handle._run", "outer", "inner"),
            ("main", "constructors", "Heir.__init__"),
            ("Thread._bootstrap_inner", "Thread.run", "in_first_thread"),
            ("Thread._bootstrap_inner", "Thread.run", "in_second_thread"),
            ("main", "forks", "in_child"),
            ("main", "wide", "größe_世界"),
            ("main", "deep", *["descend"] * 151),
        ],
        ids=lambda chain: chain[-1],
    )
    def test_chain(self, profile, chain):
        def is_inside(sample):
            return burns_in(chain[-1])(sample) and "shares" not in chain_of(sample)

        assert profile.total(is_inside) > 30
        assert profile.share(has_chain(*chain, "burn"), among=is_inside) == 1
        assert profile.share(spins, among=is_inside) > 0.7

    @pytest.mark.parametrize("turn", [0, 1])
    def test_reused_address_gets_its_new_name(self, profile, turn):
        chain = has_chain(f"call_{turn}", f"made_{turn}", "burn")
        assert profile.share(chain, among=burns_in(f"call_{turn}")) == 1


class Settings:
    """Other ways to meet a process."""

    def test_attached_later(self, python, tmp_path):
        with running(python, PHASES, 0.2, "forever", stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            check_shares(record_until(tmp_path, process.pid))

    def test_in_a_container(self, python, tmp_path):
        """The interpreter is at a path that we do not have, under a name that tells nothing."""
        hidden, real = tmp_path / "hidden", Path(python).resolve()
        hidden.mkdir()
        script = f"""mount -t tmpfs none {hidden} && cp {real} {hidden}/app && cp {PHASES} {hidden} &&
            exec {hidden}/app {hidden}/phases.py 0.6 shares"""
        home = {"PYTHONHOME": str(real.parent.parent), "LD_LIBRARY_PATH": str(real.parent.parent / "lib")}
        inside = "env", *(f"{name}={value}" for name, value in home.items()), "sh", "-c", script
        check_shares(record(tmp_path, "--", *OWN_NAMESPACES, *inside), hidden / "phases.py")

    def test_brief_scripts_under_the_agent(self, python, tmp_path):
        """Every sample has its names, although the agent reads most of them when the script is gone."""
        script = f"""{EVERPROF} agent --store store --listen none --interval 1h 2>log & agent=$!
            until grep -q sampling log; do kill -0 $agent || exit 1; sleep 0.02; done
            for turn in 1 2 3 4 5 6; do {python} -S {BRIEF} 0.2; done
            kill $agent; wait $agent"""
        run(*OWN_NAMESPACES, "sh", "-c", script, cwd=tmp_path)
        everprof("export", "--store", "store", "-o", "out/", cwd=tmp_path)
        samples = [s for path in (tmp_path / "out").glob("*.pb.gz") for s in pprof.read(path).samples]
        in_script = [sample for sample in samples if "Py_RunMain" in sample.names]
        chains = [chain_of(sample) for sample in in_script for _ in range(sample.values[0])]
        # Before 3.11, the class is found only while the process lives.
        runs = ["Errand.run"] if minor_of(python) >= 11 else ["Errand.run", "run"]
        assert sum(chain[:2] == ["<module>", "main"] and chain[-1] in runs for chain in chains) >= 8
        assert not [sample for sample in in_script if "_PyEval_EvalFrameDefault" in sample.names]

    @pytest.mark.parametrize("damage", ["cycle", "dangling", "name"])
    def test_garbage_gives_a_placeholder(self, python, tmp_path, damage):
        layout = run(TESTS / "tools/python_layouts.py", python).stdout
        profile = record(tmp_path, "--", python, HOSTILE, damage, layout)

        def is_damaged(sample):
            return "crc32" in sample.names or "crc32_z" in sample.names

        assert profile.share(lambda sample: UNREADABLE in sample.names, among=is_damaged) == 1
        for sample in filter(is_damaged, profile.samples):
            assert chain_of(sample) == {"cycle": [], "dangling": ["victim"], "name": ["<module>"]}[damage]


def record_until(folder, pid, least=400):
    """Records for longer and longer, as a loaded machine gives the process few samples."""
    for seconds in (1, 4, 16):
        profile = record(folder, "-p", pid, "-d", f"{seconds}s")
        if profile.total() >= least:
            break
    return profile


def check_layout(python):
    """The table in the source has the rows that this interpreter's headers give."""
    table = (TESTS.parent / "daemon/runtime/python/layouts.inc").read_text()
    rows = run(TESTS / "tools/python_layouts.py", python).stdout.partition("\n")[2]
    assert ".layout" in rows
    assert rows in table


def check_line_tables(python):
    printed = run(python, PROGRAMS / "python/line_tables.py").stdout.splitlines()
    ours = run(BUILD / "tests/tools/python_lines", input="\n".join(printed[::2]) + "\n").stdout
    assert len(printed) > 400
    assert [line.strip() for line in ours.splitlines()] == printed[1::2]
