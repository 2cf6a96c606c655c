"""Prints two lines for each code object of some modules: a request for python_lines, and Python's answer."""

import argparse
import asyncio.tasks
import ctypes
import dataclasses
import sys
from pathlib import Path

line_at = ctypes.pythonapi.PyCode_Addr2Line
line_at.argtypes = ctypes.py_object, ctypes.c_int


def show(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    count = len(code.co_code) // 2
    print(sys.version_info[1], code.co_firstlineno, count, f"x{table.hex()}")
    print(*(max(line_at(code, 2 * i), 0) for i in range(count)))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            show(constant)


for module in argparse, asyncio.tasks, dataclasses:
    show(compile(Path(module.__file__).read_bytes(), module.__file__, "exec"))
