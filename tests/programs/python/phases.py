"""Burns CPU time in known places. Usage: phases.py SECONDS PHASE...

Tests find lines by the comments at their ends.
"""

import asyncio
import ctypes
import functools
import os
import sys
import threading
import time
import zlib


def burn(seconds):  # burns
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        # fmt: off
        for _ in range(20000): pass  # noqa: E701 # spin
        # fmt: on


class Work:
    def half(self, seconds):
        burn(seconds * 0.5)  # half

    @staticmethod
    def third(seconds):
        burn(seconds * 0.3)  # third

    @functools.lru_cache(maxsize=0)  # noqa: B019
    def fifth(self, seconds):
        burn(seconds * 0.2)  # fifth


class Heir(Work):
    def __init__(self, seconds=0):
        burn(seconds)


def shares(seconds):
    work = Heir()
    for _ in range(4):
        work.half(seconds / 4)  # calls half
        work.third(seconds / 4)  # calls third
        work.fifth(seconds / 4)  # calls fifth


def forever(seconds):
    print("ready", flush=True)
    while True:
        shares(seconds)


def callback(seconds):
    """Python calls libc's qsort, which calls Python, which calls zlib."""
    data = os.urandom(1 << 16)

    def compare(a, b):
        zlib.compress(data)
        return 0

    pair, function = (ctypes.c_int * 2)(), ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 2)(compare)
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        ctypes.CDLL(None).qsort(pair, 2, 4, function)


def produce(seconds):
    for _ in range(10):
        yield burn(seconds / 10)


def relay(seconds):
    yield from produce(seconds)


def generators(seconds):
    list(relay(seconds))


async def inner(seconds):
    await asyncio.sleep(0)
    burn(seconds)


async def outer(seconds):
    await inner(seconds)


def coroutines(seconds):
    asyncio.run(outer(seconds))


def constructors(seconds):
    for _ in range(200):
        Heir(seconds / 200)


def in_first_thread(seconds):
    burn(seconds)


def in_second_thread(seconds):
    burn(seconds)


def threads(seconds):
    started = [threading.Thread(target=f, args=[seconds]) for f in (in_first_thread, in_second_thread)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def in_child(seconds):
    burn(seconds)


def forks(seconds):
    if os.fork() == 0:
        in_child(seconds)
        os._exit(0)
    os.wait()


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth else burn(seconds)


def deep(seconds):
    descend(150, seconds)


def größe_世界(seconds):
    burn(seconds)


def wide(seconds):
    größe_世界(seconds)


def call_0(made, seconds):
    made(seconds)


def call_1(made, seconds):
    made(seconds)


def reuse(seconds):
    """Each function is freed before the next is made, which mostly gets its address."""
    for turn in range(60):
        names = {"burn": burn}
        exec(f"def made_{turn % 2}(seconds): burn(seconds)", names)
        (call_0, call_1)[turn % 2](names[f"made_{turn % 2}"], seconds / 60)
        names.clear()


def main():
    for phase in sys.argv[2:]:
        globals()[phase](float(sys.argv[1]))  # phase


main()  # main
