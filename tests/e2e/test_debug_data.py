"""Lines and inlined calls, wherever the debug data is, and whatever state it is in."""

import random
import re
import shutil
import struct

import pytest
from tools import compare_symbols

from support import pprof
from support.everprof import PROGRAMS, everprof, run
from support.symbols import build_id, by_build_id, functions, sections, split, symbolizer

SOURCE = PROGRAMS / "names/inlined.c"


def line_of(marker):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if f"/* {marker} */" in line)


CHAIN = [
    (name, str(SOURCE), line_of(f"{name} {action}"), line_of(f"{name} starts"))
    for name, action in [("innermost", "works"), ("middle", "calls"), ("outer", "calls")]
]


@pytest.fixture(scope="module")
def program(build):
    return build("names/inlined.c", "-g", name="inlined")


@pytest.fixture(scope="module")
def other_build(build):
    return build("names/inlined.c", "-g", "-DSTEP=5", name="inlined")


def depth(lines):
    """Compilers give line 0 to instructions that they have merged."""
    return sum(1 + (line["line"] > 0) for line in lines)


def deepest(session, file, original):
    answers = session.ask(file, functions(original)["outer"])["answers"]
    return [(x["name"], x["file"], x["line"], x["start_line"]) for x in max(answers, key=depth)]


def assert_whole_chain(file, original, *options):
    with symbolizer(*options) as session:
        assert deepest(session, file, original) == CHAIN
        assert session.warnings() == []


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
@pytest.mark.parametrize(
    "flags", [("-gdwarf-4",), ("-gdwarf-5",), ("-gdwarf-5", "-gdwarf64", "-flto")], ids=" ".join
)
def test_inlined_calls(build, compiler, flags):
    linker = ["-fuse-ld=lld"] * (compiler != "gcc")
    program = build("names/inlined.c", *flags, *linker, compiler=compiler, name="inlined")
    assert compiler == "gcc" or ".debug_aranges" not in sections(program)
    assert_whole_chain(program, program)


@pytest.mark.parametrize("kind", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(program, tmp_path, kind):
    run("objcopy", f"--compress-debug-sections={kind}", program, tmp_path / "packed")
    assert (tmp_path / "packed").stat().st_size < program.stat().st_size
    assert_whole_chain(tmp_path / "packed", program)


def test_debug_file_by_build_id(program, tmp_path):
    stripped = split(program, tmp_path / "app", by_build_id(tmp_path / "usr/lib/debug", program))
    assert_whole_chain("/app", program, "--root", tmp_path)
    assert_whole_chain(stripped, program, "--debug-dir", tmp_path / "usr/lib/debug")
    assert_whole_chain(f"-{stripped}", program, "--debug-dir", tmp_path / "usr/lib/debug")


@pytest.mark.parametrize("place", ["bin", "bin/.debug", "usr/lib/debug/bin"])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debug_file_by_link(build, tmp_path, place, identity):
    program = build("names/inlined.c", "-g", f"-Wl,--build-id={identity}", name="inlined")
    (tmp_path / "bin").mkdir()
    split(program, tmp_path / "bin/app", tmp_path / place / "app.dbg", link=True)
    assert_whole_chain("/bin/app", program, "--root", tmp_path)


def test_links_in_a_root_stay_in_it(program, tmp_path):
    (tmp_path / "root").mkdir()
    split(program, tmp_path / "root/app", tmp_path / "outside.debug")
    by_build_id(tmp_path / "root/usr/lib/debug", program).symlink_to(tmp_path / "outside.debug")
    with symbolizer("--root", tmp_path / "root") as session:
        assert deepest(session, "/app", program) == []


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_stale_debug_file_is_ignored(build, tmp_path, identity):
    flags = "-g", f"-Wl,--build-id={identity}"
    program = build("names/inlined.c", *flags, name="inlined")
    stripped = split(program, tmp_path / "app", tmp_path / "app.dbg", link=True)
    split(build("names/inlined.c", *flags, "-fwrapv", name="inlined"), tmp_path / "new", tmp_path / "app.dbg")
    with symbolizer() as session:
        assert deepest(session, stripped, program) == []
        assert "another build" in session.ask(stripped, [])["problem"]
        [warning] = session.warnings()
        assert f"{stripped}: " in warning and "app.dbg" in warning


def test_same_build_id_with_other_layout_is_ignored(build, program, tmp_path):
    moved = build("names/inlined.c", "-g", "-O0", f"-Wl,--build-id=0x{build_id(program)}", name="inlined")
    split(moved, tmp_path / "moved", by_build_id(tmp_path, program))
    run("strip", "-o", tmp_path / "app", program)
    with symbolizer("--debug-dir", tmp_path) as session:
        assert deepest(session, tmp_path / "app", program) == []


def test_stale_file_does_not_hide_a_good_one(program, other_build, tmp_path):
    split(other_build, tmp_path / "other", by_build_id(tmp_path / "usr/lib/debug", program))
    split(program, tmp_path / "app", tmp_path / "flat/app.debug")
    assert_whole_chain("/app", program, "--root", tmp_path, "--debug-dir", tmp_path / "flat")


def test_debug_file_that_is_installed_later(program, tmp_path):
    stripped = split(program, tmp_path / "app", tmp_path / "package")
    with symbolizer("--debug-dir", tmp_path) as session:
        assert deepest(session, stripped, program) == []
        (tmp_path / "package").rename(by_build_id(tmp_path, program))
        assert deepest(session, stripped, program) == CHAIN


def test_dwz(program, other_build, tmp_path):
    debug_files = [by_build_id(tmp_path / "usr/lib/debug", file) for file in (program, other_build)]
    split(program, tmp_path / "app", debug_files[0])
    split(other_build, tmp_path / "other", debug_files[1])
    shared = tmp_path / "usr/lib/debug/common"
    run("dwz", "-m", shared, "-M", "/usr/lib/debug/common", *debug_files)
    assert_whole_chain("/app", program, "--root", tmp_path)
    assert_whole_chain(tmp_path / "app", program, "--debug-dir", shared.parent)

    shared.unlink()
    with symbolizer("--root", tmp_path) as session:
        answers = session.ask("/app", functions(program)["outer"])["answers"]
        assert CHAIN[-1][2] in {lines[-1]["line"] for lines in answers}
        assert {lines[-1]["name"] for lines in answers} == {"outer"}
        assert ".gnu_debugaltlink" in session.warnings()[0]


def test_split_dwarf_falls_back_to_symbols(build):
    program = build("names/inlined.c", "-g", "-gsplit-dwarf", name="inlined")
    with symbolizer() as session:
        assert deepest(session, program, program) == [("outer", "", 0, 0)]
        [warning] = session.warnings()
        assert str(program) in warning and "-gsplit-dwarf" in warning


def test_dropped_code_lends_no_lines(tmp_path):
    """The linker leaves the lines of a dropped function at address 0, from where they overlap others."""
    body = "x = x * 3 + 1;\n" * 2000
    (tmp_path / "unused.c").write_text(
        f'volatile int x;\nvoid unused(void) {{\n{body}}}\n#include "{SOURCE}"\n'
    )
    program = tmp_path / "app"
    run("gcc", "-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections", "-o", program, tmp_path / "unused.c")
    with symbolizer() as session:
        answers = session.ask(program, range(0x4000))["answers"]
        assert {line["file"] for lines in answers for line in lines} <= {
            "",
            str(SOURCE),
            "/usr/include/stdlib.h",
        }
        assert deepest(session, program, program) == CHAIN


def patched(program, path, offset, data):
    image = bytearray(program.read_bytes())
    image[offset : offset + len(data)] = data
    path.write_bytes(image)
    return path


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_damaged_dwarf_falls_back_to_symbols(program, tmp_path, section):
    extent = sections(program)[section]
    broken = patched(program, tmp_path / "broken", extent.start, b"\xee" * len(extent))
    with symbolizer() as session:
        assert deepest(session, broken, program) == [("outer", "", 0, 0)]
        assert "damaged" in session.ask(broken, [])["problem"]
        [warning] = session.warnings()
        assert str(broken) in warning


def test_truncated_debug_file(program, tmp_path):
    debug_file = by_build_id(tmp_path, program)
    stripped = split(program, tmp_path / "app", debug_file)
    debug_file.write_bytes(debug_file.read_bytes()[:-1500])
    with symbolizer("--debug-dir", tmp_path) as session:
        assert deepest(session, stripped, program) == []
        [warning] = session.warnings()
        assert str(stripped) in warning and "damaged" in warning


def test_enormous_dwarf_falls_back_to_symbols(program, tmp_path):
    packed = tmp_path / "packed"
    run("objcopy", "--compress-debug-sections=zlib", program, packed)
    patched(packed, packed, sections(packed)[".debug_info"].start + 8, struct.pack("<Q", 30 << 30))  # ch_size
    with symbolizer() as session:
        assert deepest(session, packed, program) == [("outer", "", 0, 0)]
        [warning] = session.warnings()
        assert str(packed) in warning and "--symbol-memory" in warning


def test_random_damage_never_changes_a_function_name(program, tmp_path):
    chance = random.Random(1)
    dwarf = [extent for name, extent in sections(program).items() if name.startswith(".debug")]
    addresses = functions(program)["outer"]
    with symbolizer() as session:
        for attempt in range(200):
            offset = chance.choice(chance.choice(dwarf)[:-4])
            broken = patched(program, tmp_path / f"broken{attempt}", offset, chance.randbytes(4))
            assert set(session.names(broken, addresses)) == {"outer"}


def assert_agrees_with_llvm(file):
    outcomes, unexplained, inlined_share = compare_symbols.compare(file, 1000)
    assert unexplained == []
    assert outcomes[compare_symbols.AGREE] > 800 and inlined_share > 0.3


@pytest.mark.parametrize("compiler", ["g++", "clang++-16"])
def test_cxx_agrees_with_llvm(build, compiler):
    assert_agrees_with_llvm(build("names/containers.cc", "-g", compiler=compiler, name="containers"))


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is too large to install for one test")
def test_rust_agrees_with_llvm(tmp_path):
    program = tmp_path / "words"
    run("rustc", "-O", "-g", "-o", program, PROGRAMS / "names/words.rs")
    assert_agrees_with_llvm(program)
    with symbolizer() as session:
        assert "words::count" in session.names(
            program, [extent.start for extent in functions(program).values()]
        )


def test_fortran_has_lines_and_inlined_calls(build):
    library = build("names/solver.f90", "-g", "-shared", "-fPIC", compiler="gfortran", name="solver")
    with symbolizer() as session:
        answers = session.ask(library, functions(library)["__solver_MOD_relax"])["answers"]
    chains = [[(line["name"], line["line"]) for line in lines] for lines in answers]
    assert [("halve", 9), ("solver::relax", 5)] in chains


def test_recording_has_inlined_frames(program, tmp_path):
    stripped = split(program, tmp_path / "app", by_build_id(tmp_path, program))
    everprof("record", "--debug-dir", tmp_path, "-o", tmp_path / "out.pb.gz", "--", stripped, 300)
    profile = pprof.read(tmp_path / "out.pb.gz")
    assert profile.share(lambda sample: sample.calls("main", "outer", "middle", "innermost")) > 0.3


def test_large_files_do_not_push_each_other_out(program, tmp_path):
    (tmp_path / "filler").write_bytes(bytes(30 << 20))
    first, second = tmp_path / "first", tmp_path / "second"
    run("objcopy", f"--add-section=.debug_addr={tmp_path}/filler", program, first)
    run("objcopy", "--compress-debug-sections=zstd", first)
    shutil.copy(first, second)
    with symbolizer("--symbol-memory=70M") as session:
        assert [session.ask(file, [])["detail"] for file in [first, second] * 2] == ["lines", "symbols"] * 2
        [warning] = session.warnings()
        assert f"{second}: its DWARF unpacks to 30 MiB and needs --symbol-memory 128M" in warning


def test_a_small_file_gets_lines_however_many_came_before(program, tmp_path):
    (tmp_path / "filler").write_bytes(bytes(10 << 20))
    run("objcopy", f"--add-section=.debug_addr={tmp_path}/filler", program, tmp_path / "packed")
    run("objcopy", "--compress-debug-sections=zlib", tmp_path / "packed")
    copies = [shutil.copy(tmp_path / "packed", tmp_path / f"copy{number}") for number in range(8)]
    with symbolizer("--symbol-memory=64M") as session:
        assert [session.ask(file, [])["detail"] for file in copies] == ["lines"] * len(copies)


UNIT = """
#include <stdlib.h>
static volatile long sink;
static inline __attribute__((always_inline)) void inner(long n) { sink += n * 3; }
static __attribute__((used)) void work(long n) { inner(n); }
"""


@pytest.mark.parametrize(
    "flags", [("-gdwarf-4",), ("-gdwarf-5", "-gdwarf64"), ("-gdwarf-5", "-flto")], ids=" ".join
)
def test_many_compressed_units_read_as_plain_ones_do(tmp_path, flags):
    """Such units are read one by one, unless some refer to others, as those of link-time optimisation do."""
    (tmp_path / "unit.c").write_text(UNIT)
    bulky = "-O2", "-fno-eliminate-unused-debug-types"
    run("gcc", *bulky, *(flag for flag in flags if flag != "-flto"), "-c", "unit.c", cwd=tmp_path)
    run("gcc", "-O2", *flags, "-o", "plain", *["unit.o"] * 400, SOURCE, cwd=tmp_path)
    plain, packed = tmp_path / "plain", tmp_path / "packed"
    run("objcopy", "--compress-debug-sections=zlib", plain, packed)
    assert len(sections(plain)[".debug_info"]) > 512 << 10

    starts = re.findall(r"^(\w+) [tT] (?:work|outer)", run("nm", plain).stdout, re.MULTILINE)
    addresses = [int(start, 16) + offset for start in starts for offset in range(0, 24, 4)]
    random.Random(1).shuffle(addresses)
    for options in (), ("--thrifty",):
        with symbolizer(*options) as session:
            expected = session.ask(plain, addresses)
            assert sum(lines[0]["name"] == "inner" for lines in expected["answers"] if lines) >= 400
            assert session.ask(packed, addresses) == expected
            assert session.warnings() == []
