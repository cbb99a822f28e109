"""The timing loop of the peers that live in Python."""

import time


def least_seconds(call, length=0.1):
    """The least time of a call within `length` seconds, after one call to warm up."""
    call()
    least, end = float("inf"), time.perf_counter() + length
    while True:
        start = time.perf_counter()
        call()
        stop = time.perf_counter()
        least = min(least, stop - start)
        if stop >= end:
            return least
