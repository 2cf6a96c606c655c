"""Time and memory for naming addresses in a file.

    PYTHONPATH=tests python3 -m bench.symbols FILE[:DEBUG_FILE] [SYMBOL OPTIONS]

It asks about one address, and then about 10,000 from all over the file's functions, 100 at a time.
"""

import os
import random
import re
import sys
from pathlib import Path

from support.symbols import functions, symbolizer


def report(title, child):
    status = Path(f"/proc/{child}/status").read_text()
    peak, own = (int(re.search(rf"{key}:\s+(\d+)", status)[1]) / 1024 for key in ("VmHWM", "RssAnon"))
    cpu_ms = int(Path(f"/proc/{child}/schedstat").read_text().split()[0]) / 1e6
    print(f"{title}: child CPU {cpu_ms:.0f} ms, peak resident {peak:.1f} MiB, kept {own:.1f} MiB")


def main(word, *options):
    file, _, symbols_file = word.partition(":")
    extents = list(functions(symbols_file or file).values())
    chance = random.Random(1)
    addresses = [chance.choice(x) for x in chance.choices(extents, [len(x) for x in extents], k=10000)]
    with symbolizer(*options) as session:
        reply = session.ask(os.path.abspath(file), addresses[:1])
        report(f"first address ({reply['problem'] or reply['detail']})", session.child())
        for first in range(0, len(addresses), 100):
            reply = session.ask(os.path.abspath(file), addresses[first : first + 100])
        report(f"10,000 more ({reply['problem'] or reply['detail']})", session.child())


if __name__ == "__main__":
    main(*sys.argv[1:])
