"""Names from symbol tables alone."""

import lzma
import re
import struct

import pytest

from support.everprof import PROGRAMS, run
from support.symbols import functions, symbolizer

# What symbols.s has at each offset: with all its symbols, and with only the exported ones.
LAYOUT = {
    0: ("sized", "sized"),
    15: ("sized", "sized"),
    16: (None, None),
    32: ("public_name", "public_name"),
    48: ("versioned", "versioned"),
    64 + 10: ("around", None),
    64 + 16: ("nested", None),
    64 + 24: ("around", None),
    96: ("exported_label", "exported_label"),
    96 + 15: ("exported_label", None),
    112: ("after_label", None),
    128: (None, None),
    144: ("List(@Vector(4,u8)).add", None),
}


def library(directory, *flags):
    (directory / "versions").write_text("V1 { global: *; };")
    path = directory / "libsymbols.so"
    script = f"-Wl,--version-script={directory}/versions"
    run("gcc", "-shared", "-nostdlib", script, *flags, "-o", path, PROGRAMS / "names/symbols.s")
    return path, [functions(path)["sized"].start + offset for offset in LAYOUT]


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_names_stay_within_extents(tmp_path, bits):
    path, addresses = library(tmp_path, bits)
    run("strip", "-o", tmp_path / "stripped", path)
    with symbolizer() as session:
        assert session.names(path, addresses) == [full for full, _ in LAYOUT.values()]
        assert session.names(tmp_path / "stripped", addresses) == [name for _, name in LAYOUT.values()]
        assert session.ask(path, [])["detail"] == "symbols"
        assert session.ask(tmp_path / "stripped", [])["detail"] == "exports"
        assert session.warnings() == []


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_exports_without_section_headers(tmp_path, hash_style):
    path, addresses = library(tmp_path, f"-Wl,--hash-style={hash_style}")
    image = bytearray(path.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)  # e_shoff
    path.write_bytes(image)
    with symbolizer() as session:
        assert session.names(path, addresses[:6]) == [name for _, name in LAYOUT.values()][:6]


def test_library_inside_an_archive(build, tmp_path):
    program = build("names/inlined.c", "-g", name="inlined")
    (tmp_path / "app.zip").write_bytes(b"PK" + bytes(8190) + program.read_bytes() + b"trailer")
    addresses = functions(program)["outer"]
    with symbolizer("--base", 8192) as inside, symbolizer() as plain:
        assert inside.ask(tmp_path / "app.zip", addresses) == plain.ask(program, addresses)
        assert set(inside.names(tmp_path / "app.zip", addresses)) == {"outer"}


def test_mini_debug_info(tmp_path):
    path, addresses = library(tmp_path)
    mini = tmp_path / "mini"
    run("objcopy", "--only-keep-debug", path, mini)
    run("objcopy", "-S", "-w", "-K", "around", "-K", "nested", "-K", "after_label", "-K", "List*", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    run("objcopy", "-S", f"--add-section=.gnu_debugdata={mini}", path)
    expected = [None if offset == 96 + 15 else full for offset, (full, _) in LAYOUT.items()]
    with symbolizer() as session:
        assert session.names(path, addresses) == expected


@pytest.mark.parametrize(
    "flags",
    [
        ("-fuse-ld=bfd",),
        ("-fuse-ld=bfd", "-fcf-protection", "-Wl,-z,ibtplt"),
        ("-fuse-ld=gold",),
        ("-fuse-ld=lld", "-B/usr/lib/llvm-16/bin"),
        ("-fuse-ld=mold",),
    ],
    ids=" ".join,
)
def test_plt_stubs(build, flags):
    program = build("names/inlined.c", *flags, name="inlined")
    main = run("objdump", "-d", "--disassemble=main", program).stdout
    calls = [int(target, 16) for target in re.findall(r"call +(\w+)", main)]
    with symbolizer() as session:
        assert set(session.names(program, calls)) == {"strtol@plt", "clock@plt", "outer"}
        assert session.names(program, [call + 5 for call in calls]) == session.names(program, calls)


def test_cxx_and_fortran_names(build):
    cxx = build("names/containers.cc", "-g", compiler="g++", name="containers")
    fortran = build("names/solver.f90", "-shared", "-fPIC", compiler="gfortran", name="solver")
    total = "_ZNK4shop6BasketIlE5totalEi"
    with symbolizer() as session:
        parts = [extent.start for name, extent in functions(cxx).items() if name.startswith(total)]
        assert set(session.names(cxx, parts)) == {"shop::Basket<long>::total"}
        assert session.names(fortran, [functions(fortran)["__solver_MOD_relax"].start]) == ["solver::relax"]
