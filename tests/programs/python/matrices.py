"""A NumPy job: OpenBLAS's native threads, and a pool of Python threads that release the GIL."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

RANDOM = np.random.default_rng(0)


def spectrum(rows):
    return np.abs(np.fft.rfft(rows)).max()


def order(rows):
    return np.sort(rows, axis=0)[0]


def solve(matrix):
    return np.linalg.solve(matrix @ matrix.T + np.eye(len(matrix)), matrix)


with ThreadPoolExecutor(2) as pool:
    for _ in range(15):
        matrix = RANDOM.normal(size=(700, 700))
        list(pool.map(spectrum, [matrix] * 8))
        list(pool.map(order, [matrix] * 8))
        solve(matrix)
