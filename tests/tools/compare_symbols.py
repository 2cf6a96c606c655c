"""Compares everprof's names with llvm-symbolizer's, at addresses drawn from the functions of ELF files.

    PYTHONPATH=tests python3 -m tools.compare_symbols [--count N] FILE[:DEBUG_FILE]...

Function, file, line, column, start line and inline chain must agree, or differ in one of the ways that
explain() can prove. The exit status is 1 if anything else differs.
"""

import argparse
import collections
import json
import os
import random
import re
import sys

from support.everprof import run
from support.symbols import functions, symbolizer

AGREE, UNEXPLAINED = "agree", "UNEXPLAINED"
Frame = collections.namedtuple("Frame", "name file line column start_line")


def normal(path):
    return os.path.normpath(path) if path else ""


def ours(file, addresses, options):
    with symbolizer(*options) as session:
        return [
            [
                Frame(x["system_name"], normal(x["file"]), x["line"], x["column"], x["start_line"])
                for x in lines
            ]
            for lines in session.ask(file, addresses)["answers"]
        ]


def theirs(file, addresses):
    command = "llvm-symbolizer-16", "--no-demangle", "--no-debuginfod", "--output-style=JSON", f"--obj={file}"
    output = run(*command, input="".join(f"{address:#x}\n" for address in addresses), timeout=1800).stdout
    return [
        [
            Frame(x["FunctionName"], normal(x["FileName"]), x["Line"], x["Column"], x["StartLine"])
            for x in json.loads(line)["Symbol"]
        ]
        for line in output.splitlines()
    ]


def repeats_directory(our_path, their_path):
    """Whether their path is ours with its own first directories in front once more."""
    prefix = their_path.removesuffix(our_path)
    return prefix != their_path and our_path.startswith(prefix)


def plain(symbol):
    """Without a version or a clone's suffix, and alike for the variants of a constructor or destructor."""
    return re.sub(r"([CD])[12](?=[EI])", r"\1", re.split("[.@]", symbol)[0])


def explain_name(our, their, aliases):
    if our in aliases and plain(our) == plain(their):
        return "another spelling of the same function's symbol"
    return "another symbol of the same code" if {our, their.split("@")[0]} <= aliases else UNEXPLAINED


def explain(our_frames, their_frames, aliases):
    """Returns the kinds of difference between two chains. `aliases` are the symbols around the address."""
    if len(our_frames) != len(their_frames):
        return {UNEXPLAINED}
    kinds = set()
    for depth, (our, their) in enumerate(zip(our_frames, their_frames, strict=True), 1):
        if not their.name and our.name in aliases:
            kinds.add("llvm does not read a debug file's symbol table")
        elif our.name != their.name:
            kinds.add(
                explain_name(our.name, their.name, aliases) if depth == len(our_frames) else UNEXPLAINED
            )
        if our.file != their.file:
            if our.file and repeats_directory(our.file, their.file):
                kinds.add("llvm repeats a relative compilation directory")
            elif not our.file and their.line == 0:
                kinds.add("no line; llvm adds the symbol table's file name")
            else:
                kinds.add(UNEXPLAINED)
        if our[2:] != their[2:]:
            kinds.add(UNEXPLAINED)
    return {UNEXPLAINED} if UNEXPLAINED in kinds else kinds or {AGREE}


def compare(file, count, symbols_file=None, options=("--symbol-memory=2G",)):
    """Returns the count of each outcome, the differences without an explanation, and the inlined share."""
    aliases = collections.defaultdict(set)
    for name, extent in functions(symbols_file or file).items():
        aliases[extent].add(name.split("@")[0])
    by_start = collections.defaultdict(set)
    for extent, names in aliases.items():
        by_start[extent.start] |= names

    chance = random.Random(1)
    extents = chance.choices(list(aliases), [len(extent) for extent in aliases], k=count)
    addresses = [chance.choice(extent) for extent in extents]
    our_chains = ours(file, addresses, options)
    outcomes, unexplained = collections.Counter(), []
    for address, extent, our, their in zip(
        addresses, extents, our_chains, theirs(file, addresses), strict=True
    ):
        kinds = explain(our, their, by_start[extent.start])
        outcomes.update(kinds)
        if UNEXPLAINED in kinds:
            unexplained.append((hex(address), our, their))
    return outcomes, unexplained, sum(len(chain) > 1 for chain in our_chains) / count


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=10000, help="addresses per file")
    parser.add_argument("files", nargs="+")
    arguments = parser.parse_args()
    failed = False
    for word in arguments.files:
        file, _, symbols_file = word.partition(":")
        outcomes, unexplained, inlined = compare(os.path.abspath(file), arguments.count, symbols_file)
        print(f"{file}: {arguments.count} addresses, {inlined:.0%} in inlined code")
        for kind, times in outcomes.most_common():
            print(f"{times:8} {kind}")
        for address, our, their in unexplained[:3]:
            print(f"{address}\n  everprof: {our}\n  llvm:     {their}")
        failed |= bool(unexplained)
    return failed


if __name__ == "__main__":
    sys.exit(main())
