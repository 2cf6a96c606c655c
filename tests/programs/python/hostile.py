"""Damages its own frame, and burns CPU time in zlib's crc32 meanwhile.

Usage: hostile.py cycle|dangling|name LAYOUT, where LAYOUT is what python_layouts.py prints for this Python.
"""

import ctypes
import os
import re
import sys
import zlib

DAMAGE, LAYOUT = sys.argv[1:]
AT = {name: int(offset) for name, offset in reversed(re.findall(r"\.at\.(\w+) = (\d+)", LAYOUT))}
DATA = bytes(1 << 22)
ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
word = ctypes.c_uint64.from_address


def victim():
    frame = word(ctypes.pythonapi.PyThreadState_Get() + AT["thread_frame"]).value
    if "cframe_frame" in AT:
        frame = word(frame + AT["cframe_frame"]).value
    if DAMAGE == "name":
        word(id(victim.__code__) + AT["code_name"]).value = 0x7000DEAD0000
    else:
        word(frame + AT["frame_previous"]).value = frame if DAMAGE == "cycle" else 0x7000DEAD0000
    for _ in range(100):
        zlib.crc32(DATA)
    os._exit(0)


victim()
