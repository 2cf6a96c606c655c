"""Writes pprof files as Julia's PProf does: hashes for IDs, no mappings, and numbers that are not packed."""

import gzip
import hashlib

CPU = (("samples", "count"), ("cpu", "nanoseconds"))
START_NS = 1_700_000_000 * 10**9

AWKWARD_NAMES = [
    "</title><script>alert(1)</script>]]>&amp;",
    'say "hi"\\ <[u8; 4]>',
    "two\nlines 7\r\t\x1b[2J\x9b\uffff",
    "'); DROP TABLE samples; --",
    "関数🔥" * 100,
]


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Each field is a number and a value, which is an integer or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def write(path, samples, types=CPU, default_type=""):
    """A sample is a list of names, the root first, then its values, then optionally a dict of labels."""
    strings, ids = {"": 0}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    def location(name):
        return ids.setdefault(name, int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big"))

    def label(key, value):
        return message((1, text(key)), (2, text(value)) if isinstance(value, str) else (3, value))

    def sample(names, values, labels=None):
        return message(
            *((1, location(name)) for name in reversed(names)),
            *((2, value) for value in values),
            *((3, label(*item)) for item in (labels or {}).items()),
        )

    fields = [(1, message((1, text(name)), (2, text(unit)))) for name, unit in types]
    fields += [(2, sample(*parts)) for parts in samples]
    for name, key in ids.items():
        fields.append((4, message((1, key), (3, key), (4, message((1, key), (2, -1))))))
        fields.append((5, message((1, key), (2, text(name)), (4, text("program.jl")))))
    fields.append((11, message((1, text("cpu")), (2, text("nanoseconds")))))
    fields += [(9, START_NS), (10, 10**9), (12, 10**6), (14, text(default_type))]
    fields += [(6, string.encode()) for string in strings]
    path.write_bytes(gzip.compress(message(*fields), 1))
    return path
