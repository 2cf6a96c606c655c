"""CPython's exports, the sampler's section for a few frames, and the way to a method's class."""

import struct

from fuzz.seeds.scene import CODE, RBP, RIP, STACK, Memory, elf, pack, parts, thread, words

LINE_TABLES = {
    9: b"\x02\x01\x04\xff\x06\x7f",
    10: b"\x04\x01\x02\x80\x08\x02",
    12: b"\x80\x00\xd8\x04\x08\xe9\x02\xf0\x02\x01\x01\x01\xf8",
}


def interpreter(minor):
    image, version = Memory(CODE), 3 << 24 | minor << 16 | 0xF0
    evaluate = bytes.fromhex("55 4889e5 0f8405000000 e800000000 5d c3 0f0b e9ecffffff")
    symbols = {
        name: (image.add(evaluate), len(evaluate)) for name in ("_PyEval_EvalFrameDefault", "PyEval_EvalCode")
    }
    offsets = words(*range(8, 808, 8)) if minor >= 13 else b""
    symbols["_PyRuntime"] = image.add(b"xdebugpy" + words(version, 0) + offsets), 8
    symbols[{9: "PyFrame_GetCode", 10: "Py_NewRef"}.get(minor, "Py_Version")] = image.add(words(version)), 8
    return elf(image, symbols)


def add_method(memory):
    """With the offsets of 3.10. Returns the addresses of the code and of its module's globals."""

    def text(value):
        return memory.add(words(0, 0, len(value), 0, 0, 0) + value.encode() + b"\0")

    def dictionary(key, value):
        return memory.record({32: memory.add(words(1, 8, 0, 0, 1, 0, 0, key, value))})

    name, function_type = text("run"), memory.record({24: memory.text("function")})
    code = memory.record({40: 3, 112: name})
    function = memory.record({8: function_type, 40: text("Job.run"), 48: code})
    closure = memory.record({16: 1, 24: memory.record({16: function})})
    wrapper = memory.record({16: memory.record({8: function_type, 72: closure})})
    metaclass = memory.record({168: 1 << 31})
    job = memory.record({8: metaclass, 168: 1 << 9, 264: dictionary(name, wrapper), 864: text("Job")})
    return code, dictionary(text("Job"), job)


def section(minor, addresses):
    def padded(content):
        return content + bytes(-len(content) % 8)

    name, file, table = b"run", "/srv/λ.py".encode("utf-16-le"), LINE_TABLES[min(minor, 12)]
    head = struct.pack("<QQHBBHBBIHH", *addresses, len(name), 1, 0, len(file), 2, 0, 3, len(table), 1)
    description = head + padded(name) + padded(file) + padded(table)
    records = (
        (7, 2, 0, description),
        (STACK + 8, 0, 2, b""),
        (7, 5, 0, b""),
        (0, 0, 1, b""),
        (STACK + 40, 0, 2, b""),
    )
    return bytes(8) + b"".join(
        words(value) + pack("I", instruction) + pack("H", kind, len(more)) + more
        for value, instruction, kind, more in records
    )


def scenes():
    stack = words(STACK + 32, CODE + 15, 0, 0, STACK + 64, CODE + 15, 0, 0, 0, 0)
    for minor in 9, 10, 12, 13:
        memory = Memory()
        addresses = add_method(memory) if minor <= 10 else (0, 0)
        sample = thread({RIP: CODE + 10, RBP: STACK}, stack)
        yield parts(interpreter(minor), sample, memory.bytes, section(minor, addresses))
