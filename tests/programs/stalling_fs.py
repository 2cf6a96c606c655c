"""A FUSE file system with one file, `program`, that everyone can open but everprof's workers, which hang.

Usage: stalling_fs.py FILE MOUNTPOINT
"""

import ctypes
import errno
import os
import struct
import sys
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 36, 42
content = Path(sys.argv[1]).read_bytes()


def attributes(node):
    mode = 0o40755 if node == 1 else 0o100755
    return struct.pack("<6Q10I", node, len(content), 0, 1, 1, 1, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(operation, node, body):
    if operation == INIT:
        return struct.pack("<4I2HI", 7, 22, 0, 0, 1, 1, 4096)
    if operation == LOOKUP and body == b"program\0":
        return struct.pack("<4Q2I", 2, 0, 3600, 3600, 0, 0) + attributes(2)
    if operation == GETATTR:
        return struct.pack("<Q2I", 3600, 0, 0) + attributes(node)
    if operation == OPEN:
        return bytes(16)
    if operation == READ:
        _, offset, size = struct.unpack_from("<QQI", body)
        return content[offset : offset + size]
    return errno.ENOENT if operation == LOOKUP else errno.ENOSYS


device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
assert ctypes.CDLL(None).mount(b"stalling", os.fsencode(sys.argv[2]), b"fuse", 0, options) == 0
print("ready", flush=True)
while True:
    request = os.read(device, 1 << 20)
    _, operation, unique, node, _, _, tid = struct.unpack_from("<IIQQIII", request)
    if operation in (FORGET, INTERRUPT, BATCH_FORGET):
        continue
    if operation == OPEN and Path(f"/proc/{tid}/comm").read_text().startswith("everprof-"):
        continue
    reply = answer(operation, node, request[40:])
    error, reply = (-reply, b"") if isinstance(reply, int) else (0, reply)
    os.write(device, struct.pack("<IiQ", 16 + len(reply), error, unique) + reply)
