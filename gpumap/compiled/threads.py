"""Threads for kernels, which release the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np


class ThreadPool(ThreadPoolExecutor):
    """A pool of the calling thread and `n_threads - 1` workers.

    Tasks are defined independently of `n_threads` and write to disjoint outputs, so no result
    depends on it.
    """

    def __init__(self, n_threads: int = 1) -> None:
        super().__init__(max_workers=max(n_threads - 1, 1))
        self.n_threads = n_threads

    def parallel_map(self, function: Callable[[np.ndarray], object], tasks: np.ndarray) -> None:
        """Call `function` on consecutive chunks of `tasks`, and wait for all calls to finish."""
        # Chunk sizes decrease, so that the threads finish together even if one is slower.
        chunks, divisor = [], 2 * self.n_threads - 1
        while len(tasks):
            length = -(-len(tasks) // divisor)
            chunks.append(tasks[:length])
            tasks = tasks[length:]
        queue = iter(chunks)

        def consume_queue() -> None:
            for chunk in queue:
                function(chunk)

        futures = [self.submit(consume_queue) for _ in range(min(self.n_threads, len(chunks)) - 1)]
        consume_queue()
        for future in futures:
            future.result()
