"""Usage: modules.py COUNT. An operation parses, prints, compares and compresses one module."""

import ast
import bz2
import colorsys
import difflib
import inspect
import pickle
import sys
import time


def digest(source: str) -> None:
    tree = ast.parse(source)
    difflib.SequenceMatcher(None, source.split(), ast.unparse(tree).split()).ratio()
    bz2.compress(pickle.dumps(tree))


def main(count: int) -> None:
    source = inspect.getsource(colorsys)
    for _ in range(count):
        start = time.time()
        digest(source)
        print(start, time.time(), flush=True)


main(int(sys.argv[1]))
