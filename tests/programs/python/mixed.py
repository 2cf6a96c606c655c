"""Pure Python and C extensions of the standard library in turn. Usage: mixed.py ROUNDS"""

import ast
import bz2
import difflib
import inspect
import pickle
import sys

SOURCE = inspect.getsource(difflib)


def parse():
    return ast.parse(SOURCE)


def pack(tree):
    return bz2.compress(pickle.dumps(tree))


def match():
    return difflib.SequenceMatcher(None, SOURCE[:6000], SOURCE[3000:9000]).ratio()


for _ in range(int(sys.argv[1])):
    pack(parse())
    ast.unparse(parse())
    match()
