"""Reads pprof files without any of the product's code, and insists on what strict collectors do."""

import gzip
import re
from collections import namedtuple
from dataclasses import dataclass
from pathlib import Path

Mapping = namedtuple("Mapping", "start limit offset path build_id")
Frame = namedtuple("Frame", "name file line start_line address mapping inlined")

KERNEL = "[kernel.kallsyms]"
THREAD_ENTRY = re.compile(r"_start|_dl_start_user|_*clone3?|runtime\.(goexit|mstart|rt0_go)")


def is_entry(name):
    return bool(THREAD_ENTRY.fullmatch(name)) or name.startswith("__libc_start_")


def varints(data):
    number = shift = 0
    for byte in data:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield number - (1 << 64) if number >= 1 << 63 else number
            number = shift = 0


class Message:
    """One protobuf message, by field number."""

    def __init__(self, data):
        self.fields = {}
        self.data, self.position = memoryview(data), 0
        while self.position < len(data):
            number, wire_type = divmod(self._varint(), 8)
            value = self._varint() if wire_type == 0 else self._bytes({1: 8, 5: 4}.get(wire_type))
            self.fields.setdefault(number, []).append(value)

    def _varint(self):
        start = self.position
        while self.data[self.position] >= 128:
            self.position += 1
        self.position += 1
        return next(varints(self.data[start : self.position]))

    def _bytes(self, size):
        size = self._varint() if size is None else size
        self.position += size
        assert self.position <= len(self.data)
        return bytes(self.data[self.position - size : self.position])

    def __getitem__(self, number):
        return self.fields.get(number, [0])[-1]

    def all(self, number):
        return self.fields.get(number, [])

    def messages(self, number):
        return [Message(data) for data in self.all(number)]

    def numbers(self, number):
        return [n for item in self.all(number) for n in ([item] if isinstance(item, int) else varints(item))]

    def table(self, number):
        rows = self.messages(number)
        assert all(row[1] == position for position, row in enumerate(rows, 1)), "IDs must be 1, 2, 3"
        return {row[1]: row for row in rows}


@dataclass
class Sample:
    frames: list  # the leaf first, inlined calls included
    values: list
    labels: dict

    @property
    def user(self):
        return [frame for frame in self.frames if not (frame.mapping and frame.mapping.path == KERNEL)]

    @property
    def names(self):
        return [frame.name for frame in self.frames]

    @property
    def truncated(self):
        return bool(self.frames) and self.frames[-1].name.startswith("[truncated: ")

    @property
    def whole(self):
        """Whether the stack shows its thread's first function, or libc's start just above it."""
        return not self.truncated and any(is_entry(frame.name) for frame in self.user[-3:])

    def calls(self, *names):
        """Whether these functions call each other directly, the outermost first."""
        chain = self.names[::-1]
        return any(tuple(chain[at : at + len(names)]) == names for at in range(len(chain)))


class Profile:
    def __init__(self, data):
        top = Message(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
        text = [raw.decode() for raw in top.all(6)]
        assert text[0] == ""
        self.types = [(text[row[1]], text[row[2]]) for row in top.messages(1)]
        self.time_ns, self.duration_ns, self.period = top[9], top[10], top[12]
        self.comments = [text[index] for index in top.numbers(13)]
        mappings = {
            key: Mapping(row[2] % 2**64, row[3] % 2**64, row[4], text[row[5]], text[row[6]])
            for key, row in top.table(3).items()
        }
        self.mappings = list(mappings.values())
        functions = top.table(5)

        def frames_of(location):
            place = location[3] % 2**64, mappings[location[2]] if location[2] else None
            lines = [(functions[line[1]], line[2]) for line in location.messages(4)]
            return [
                Frame(text[function[2]], text[function[4]], line, function[5], *place, depth < len(lines))
                for depth, (function, line) in enumerate(lines, 1)
            ] or [Frame("", "", 0, 0, *place, False)]

        locations = {key: frames_of(row) for key, row in top.table(4).items()}
        self.samples = [
            Sample(
                [frame for key in row.numbers(1) for frame in locations[key]],
                row.numbers(2),
                {text[label[1]]: text[label[2]] if label[2] else label[3] for label in row.messages(3)},
            )
            for row in top.messages(2)
        ]
        assert all(len(sample.values) == len(self.types) for sample in self.samples)

    def total(self, where=lambda sample: True, column=0):
        return sum(sample.values[column] for sample in self.samples if where(sample))

    def share(self, where, among=lambda sample: True):
        """The fraction of the samples `among` for which `where` holds. There must be some."""
        all_of_them = self.total(among)
        assert all_of_them, "no such samples"
        return self.total(lambda sample: among(sample) and where(sample)) / all_of_them


def read(path):
    return Profile(Path(path).read_bytes())
