"""Operations on graphs that are given as edge lists."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def label_components(node_count: int, edges: np.ndarray) -> np.ndarray:
    """Return each node's connected component, int32 `(node_count,)`, given `(m, 2)` undirected edges."""
    graph = coo_array((np.ones(len(edges), bool), edges.T), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1]
