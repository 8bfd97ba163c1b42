"""Fill numba's disk cache, so that parallel test workers do not each compile the same kernels."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import sparse

import gpumap

X = np.random.default_rng(0).random((80, 4))


def compile_compact_search() -> None:
    """This imports umap-learn too, which compiles its own kernels."""
    gpumap.CompactGPUMAP(max_nodes=30, generations=250, random_state=0, verbose=False).fit(X)


def compile_paper_search() -> None:
    edges = sparse.csr_matrix(np.eye(len(X), k=1, dtype=np.float32) / 2)
    for fitness, embedding in (("ucost", None), ("nrmse", X[:, :2])):
        estimator = gpumap.GPUMAP(2, fitness, population_size=16, generations=2, verbose=False)
        estimator.fit(X, graph=edges + edges.T, embedding=embedding)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for future in [pool.submit(compile_compact_search), pool.submit(compile_paper_search)]:
            future.result()
