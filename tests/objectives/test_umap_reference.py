import numpy as np
from threadpoolctl import threadpool_limits

from gpumap.objectives.reference import compute_umap_graph


def test_tied_neighbors_do_not_depend_on_thread_count():
    X = np.random.default_rng(0).integers(2, size=(500, 20)).astype(float)
    graphs = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            graphs.append(compute_umap_graph(X))
    assert (graphs[0] != graphs[1]).nnz == 0
