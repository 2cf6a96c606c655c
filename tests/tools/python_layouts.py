#!/usr/bin/python3
"""Derives the rows of daemon/runtime/python/layouts.inc from CPython's headers.

Usage: python_layouts.py PYTHON...   Each interpreter's headers must be installed, and a C compiler.
From 3.13 on, the headers of an ordinary build also give the row of the free-threaded one.
"""

import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Build:
    minor: int
    is_free_threaded: bool
    include_folders: list[str]


@dataclass(frozen=True)
class Field:
    value: str  # a C expression
    debug_member: str = ""  # of _Py_DebugOffsets, which 3.13 brought


def build_of(python: str) -> Build:
    question = (
        "import sys, sysconfig as s; print(sys.version_info[1], s.get_config_var('Py_GIL_DISABLED') or 0,"
        "s.get_path('include'), s.get_path('platinclude'), sep='\\n')"
    )
    minor, free, *folders = subprocess.check_output([python, "-c", question], text=True).splitlines()
    return Build(int(minor), free == "1", folders)


def member(structure: str, name: str, debug_member: str = "") -> Field:
    return Field(f"offsetof({structure}, {name})", debug_member)


def thread_fields(build: Build) -> dict[str, Field]:
    threads = "threads.head" if build.minor >= 11 else "tstate_head"
    frame = "current_frame" if build.minor >= 13 else "cframe" if build.minor >= 11 else "frame"
    fields = {
        "runtime_interpreters": member(
            "_PyRuntimeState", "interpreters.head", "runtime_state.interpreters_head"
        ),
        "interpreter_next": member("PyInterpreterState", "next", "interpreter_state.next"),
        "interpreter_threads": member("PyInterpreterState", threads, "interpreter_state.threads_head"),
        "thread_next": member("PyThreadState", "next", "thread_state.next"),
        "thread_interpreter": member("PyThreadState", "interp", "thread_state.interp"),
        "thread_id": member("PyThreadState", "thread_id", "thread_state.thread_id"),
        "thread_frame": member("PyThreadState", frame, "thread_state.current_frame"),
    }
    if frame == "cframe":
        fields["cframe_frame"] = member("_PyCFrame", "current_frame")
        fields["cframe_previous"] = member("_PyCFrame", "previous")
    return fields


def frame_fields(build: Build) -> dict[str, Field]:
    if build.minor <= 10:
        names = {"previous": "f_back", "code": "f_code", "instruction": "f_lasti", "globals": "f_globals"}
        return {f"frame_{key}": member("PyFrameObject", name) for key, name in names.items()}
    frame = "_PyInterpreterFrame"
    code, instruction = ("f_executable", "instr_ptr") if build.minor >= 13 else ("f_code", "prev_instr")
    fields = {
        "frame_previous": member(frame, "previous", "interpreter_frame.previous"),
        "frame_code": member(frame, code, "interpreter_frame.executable"),
        "frame_instruction": member(frame, instruction, "interpreter_frame.instr_ptr"),
        "frame_owner": member(frame, "owner", "interpreter_frame.owner"),
    }
    if build.is_free_threaded and build.minor >= 14:
        fields["frame_copy_index"] = member(frame, "tlbc_index", "interpreter_frame.tlbc_index")
        fields["code_copies"] = member("PyCodeObject", "co_tlbc", "code_object.co_tlbc")
    return fields


def object_fields(build: Build) -> dict[str, Field]:
    code = "PyCodeObject"
    fields = {
        "code_name": member(code, "co_qualname" if build.minor >= 11 else "co_name", "code_object.qualname"),
        "code_file": member(code, "co_filename", "code_object.filename"),
        "code_first_line": member(code, "co_firstlineno", "code_object.firstlineno"),
        "code_lines": member(
            code, "co_linetable" if build.minor >= 10 else "co_lnotab", "code_object.linetable"
        ),
        "object_type": member("PyObject", "ob_type", "pyobject.ob_type"),
        "type_name": member("PyTypeObject", "tp_name", "type_object.tp_name"),
        "bytes_size": member("PyVarObject", "ob_size", "bytes_object.ob_size"),
        "bytes_data": member("PyBytesObject", "ob_sval", "bytes_object.ob_sval"),
        "text_length": member("PyASCIIObject", "length", "unicode_object.length"),
        "text_state": member("PyASCIIObject", "state", "unicode_object.state"),
        "text_ascii_data": Field("sizeof(PyASCIIObject)", "unicode_object.asciiobject_size"),
        "text_wide_data": Field(
            "sizeof(PyCompactUnicodeObject)",
            "unicode_object.compactunicodeobject_size" if build.minor >= 15 else "",
        ),
    }
    if build.minor >= 11:
        fields["code_instructions"] = member(code, "co_code_adaptive", "code_object.co_code_adaptive")
    return fields


CLASS_FIELDS = {
    "dict_keys": "PyDictObject, ma_keys",
    "type_flags": "PyTypeObject, tp_flags",
    "type_dict": "PyTypeObject, tp_dict",
    "type_qualified_name": "PyHeapTypeObject, ht_qualname",
    "function_code": "PyFunctionObject, func_code",
    "function_closure": "PyFunctionObject, func_closure",
    "function_qualified_name": "PyFunctionObject, func_qualname",
}

PROBE = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#define C_STACK_OWNER FRAME_OWNED_BY_INTERPRETER
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION < 12
#define C_STACK_OWNER 0
#elif PY_MINOR_VERSION < 14
#define C_STACK_OWNER FRAME_OWNED_BY_CSTACK
#endif

#define STATE_BIT(name) ({ PyASCIIObject text = { 0 }; unsigned bits; text.state.name = 1; \\
    memcpy(&bits, &text.state, sizeof(bits)); __builtin_ctz(bits); })
#define SHOW(value) printf("%zu\\n", (size_t)(value));

int main(void)
{
    BODY
    return STATE_BIT(compact) != STATE_BIT(kind) + 3 || STATE_BIT(ascii) != STATE_BIT(kind) + 4;
}
"""


def evaluate(build: Build, groups: dict[str, dict[str, str]]) -> dict[str, dict[str, int]]:
    """Replaces each C expression by its value."""
    body = "".join(f"SHOW({value})\n" for group in groups.values() for value in group.values())
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe")
        includes = [
            f"-I{path}{tail}" for path in build.include_folders for tail in ("", "/internal/mimalloc")
        ]
        command = ["cc", "-w", "-xc", "-", "-o", str(probe), *includes]
        command += ["-DPy_GIL_DISABLED=1"] if build.is_free_threaded else []
        subprocess.run(command, input=PROBE.replace("BODY", body), text=True, check=True)
        values = map(int, subprocess.check_output([probe]).split())
    return {title: {name: next(values) for name in group} for title, group in groups.items()}


def initializer(title: str, values: dict[str, int]) -> str:
    text = f".{title}={{ " + ", ".join(f".{name}={value}" for name, value in values.items()) + " },"
    lines = textwrap.wrap(text, 94, initial_indent="\t", subsequent_indent="\t\t", expand_tabs=False)
    return "\n".join(lines).replace("=", " = ") + "\n"


def row_of(build: Build) -> str:
    fields = thread_fields(build) | frame_fields(build) | object_fields(build)
    groups = {
        "layout": {
            "minor": str(build.minor),
            "is_free_threaded": str(int(build.is_free_threaded)),
            "text_kind_bit": "STATE_BIT(kind)",
            "c_stack_owner": "C_STACK_OWNER",
        }
        | {f"at.{name}": field.value for name, field in fields.items()}
    }
    if build.minor <= 10:
        groups["classes"] = {name: f"offsetof({place})" for name, place in CLASS_FIELDS.items()}
    if build.minor >= 13:
        groups["in_debug_offsets"] = {
            name: f"offsetof(_Py_DebugOffsets, {field.debug_member})"
            for name, field in fields.items()
            if field.debug_member
        }
    return "{\n" + "".join(initializer(*group) for group in evaluate(build, groups).items()) + "},\n"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("/* Written by tests/tools/python_layouts.py, from the headers of each version. */")
    for python in sys.argv[1:]:
        build = build_of(python)
        print(row_of(build), end="")
        if build.minor >= 13 and not build.is_free_threaded:
            print(row_of(replace(build, is_free_threaded=True)), end="")


if __name__ == "__main__":
    main()
