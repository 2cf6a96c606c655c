"""A FUSE file system with one file, `program`, that everyone can open but everprof's workers, which hang.

Usage: stalling_fs.py FILE MOUNTPOINT [OVERLAY | --read]

With --read, the workers can open it too, and hang as they read it.

With OVERLAY, it is a layer of an overlay that is mounted there. Then its status is never cached, and what
hangs is everprof's main thread, if that asks for it.
"""

import ctypes
import errno
import os
import struct
import sys
import threading
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 36, 42
STATFS = 17
DIRECT_IO, STALLING_HANDLE = 1, 1
stalls_reads = sys.argv[3:] == ["--read"]
overlay = [] if stalls_reads else sys.argv[3:]
valid_seconds = 0 if overlay else 3600
stalled = (GETATTR, "everprof\n") if overlay else (OPEN, "everprof-")
content = Path(sys.argv[1]).read_bytes()


def attributes(node):
    mode = 0o40755 if node == 1 else 0o100755
    return struct.pack("<6Q10I", node, len(content), 0, 1, 1, 1, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(operation, node, body):
    if operation == INIT:
        return struct.pack("<4I2HI", 7, 22, 0, 0, 1, 1, 4096)
    if operation == LOOKUP and body == b"program\0":
        return struct.pack("<4Q2I", 2, 0, 3600, valid_seconds, 0, 0) + attributes(2)
    if operation == GETATTR:
        return struct.pack("<Q2I", valid_seconds, 0, 0) + attributes(node)
    if operation == STATFS:
        return struct.pack("<5Q10I", 0, 0, 0, 0, 0, 4096, 255, 4096, *[0] * 7)
    if operation == OPEN:
        return bytes(16)
    if operation == READ:
        _, offset, size = struct.unpack_from("<QQI", body)
        return content[offset : offset + size]
    return errno.ENOENT if operation == LOOKUP else errno.ENOSYS


def announce():
    if overlay:
        layers = f"lowerdir={sys.argv[2]}:{overlay[0]}".encode()
        assert ctypes.CDLL(None).mount(b"overlay", os.fsencode(overlay[0]), b"overlay", 0, layers) == 0
    print("ready", flush=True)


device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
assert ctypes.CDLL(None).mount(b"stalling", os.fsencode(sys.argv[2]), b"fuse", 0, options) == 0
threading.Thread(target=announce).start()
while True:
    request = os.read(device, 1 << 20)
    _, operation, unique, node, _, _, tid = struct.unpack_from("<IIQQIII", request)
    if operation in (FORGET, INTERRUPT, BATCH_FORGET):
        continue
    if operation == READ and struct.unpack_from("<Q", request, 40) == (STALLING_HANDLE,):
        continue
    reply = answer(operation, node, request[40:])
    if operation == stalled[0] and Path(f"/proc/{tid}/comm").read_text().startswith(stalled[1]):
        if not stalls_reads:
            continue
        reply = struct.pack("<Q2I", STALLING_HANDLE, DIRECT_IO, 0)
    error, reply = (-reply, b"") if isinstance(reply, int) else (0, reply)
    os.write(device, struct.pack("<IiQ", 16 + len(reply), error, unique) + reply)
