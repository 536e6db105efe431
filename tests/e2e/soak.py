"""What the soaks share. `./dev soak` is their long form."""

import os
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import memory

SECONDS = int(os.environ.get("POOLD_SOAK_SECONDS", 8))


def repeat_together(steps):
    """Repeats each step on a thread of its own, for SECONDS or until one fails. Sleeps in the steps set their pace."""
    is_over = threading.Event()

    def repeat(seed, step):
        dice = random.Random(seed)
        try:
            while not is_over.is_set():
                step(dice)
        finally:
            is_over.set()

    with ThreadPoolExecutor(len(steps)) as threads:
        activities = [threads.submit(repeat, seed, step) for seed, step in enumerate(steps)]
        is_over.wait(SECONDS)
        is_over.set()
    for activity in activities:
        activity.result()


class Usage:
    """What some processes use over time. Each further figure is a function that measures it."""

    def __init__(self, pids, **figures):
        self._figures = {"memory": lambda: sum(map(memory, pids)),
                         "descriptors": lambda: sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids), **figures}
        self._samples = []

    def sample(self, _):
        self._samples.append({name: measure() for name, measure in self._figures.items()})
        time.sleep(SECONDS / 200)

    def check_it_levels_off(self):
        quarter = max(len(self._samples) // 4, 1)
        for name in self._figures:
            early, late = (statistics.median(sample[name] for sample in samples)
                           for samples in (self._samples[:2 * quarter][-quarter:], self._samples[-quarter:]))
            print(f"{name}: {early:.0f} in the second quarter, {late:.0f} in the last")
            if SECONDS >= 300:  # The history takes a while to reach its bounds.
                assert late <= 1.2 * early
