"""Writes pprof files with known contents, without any of the product's code."""

import gzip
import re

from support.foreign_pprof import CPU, START_NS, message

SECOND = 10**9
PLACE = re.compile(r"(\[(?:jit|interpreted):\w+\])?(.*?)(?:@([^@]*):(\d+))?", re.DOTALL)


def write(path, samples, types=CPU, seconds=10, period=0, program="/bin/app", build_id="b1", comments=()):
    """A sample is (stack, values, labels). A stack is "root;leaf" or a list; frames may end in @FILE:LINE,
    and start with a runtime's mapping, as in "[jit:java]Main.run"."""
    strings, frames, runtimes = {"": 0}, {}, {}

    def text(value):
        return strings.setdefault(value, len(strings))

    def label(key, value):
        return message((1, text(key)), (3, value) if isinstance(value, int) else (2, text(value)))

    fields = [(1, message((1, text(name)), (2, text(unit)))) for name, unit in types]
    for stack, values, labels in samples:
        names = stack.split(";") if isinstance(stack, str) else stack
        locations = [(1, frames.setdefault(name, len(frames) + 1)) for name in reversed(names)]
        labelled = [(3, label(*item)) for item in labels.items()]
        fields.append((2, message(*locations, *((2, value) for value in values), *labelled)))
    mapping = (1, 1), (2, 4096), (3, 1 << 32), (5, text(program)), (6, text(build_id)), (7, 1)
    fields.append((3, message(*mapping)))
    for frame, key in frames.items():
        runtime, name, file, line = PLACE.fullmatch(frame).groups()
        place = message((1, key), (2, int(line or 0)))
        where = (
            ((2, runtimes.setdefault(runtime, len(runtimes) + 2)),) if runtime else ((2, 1), (3, 4096 + key))
        )
        fields.append((4, message((1, key), *where, (4, place))))
        fields.append((5, message((1, key), (2, text(name)), (4, text(file or "")))))
    fields += [(3, message((1, key), (5, text(name)), (7, 1))) for name, key in runtimes.items()]
    fields += [
        (9, START_NS),
        (10, int(seconds * SECOND)),
        (12, period),
        *((13, text(line)) for line in comments),
    ]
    fields.append((11, message((1, text(types[-1][0])), (2, text(types[-1][1])))))
    fields += [(6, value.encode()) for value in strings]
    path.write_bytes(gzip.compress(message(*fields), 1))
    return path


def write_cpu(path, seconds_by_stack, hertz=1000, **options):
    period = SECOND // hertz
    counts = {stack: round(seconds * hertz) for stack, seconds in seconds_by_stack.items()}
    samples = [(stack, (count, count * period), {}) for stack, count in counts.items()]
    return write(path, samples, period=period, **options)
