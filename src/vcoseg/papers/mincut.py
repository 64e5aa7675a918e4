"""Exact minimization of a binary Potts model by graph cut."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

# SciPy takes integer capacities, and silently returns no flow if one overflows int32. A residual may be twice this.
_MAX_CAPACITY = 2**29


def minimize_energy(costs: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the boolean `(n,)` labels that minimize `sum(costs[i, label[i]]) + sum(weights[label[a] != label[b]])`.

    `costs` is `(n, 2)`, `edges` is `(m, 2)` without duplicates, and `weights` is `(m,)` and non-negative.
    Ties resolve to `False`.
    """
    count = len(costs)
    margins = costs[:, 0] - costs[:, 1]
    if not margins.any():
        return np.zeros(count, bool)
    source, sink, nodes = count, count + 1, np.arange(count)
    tails = np.concatenate([np.full(count, source), nodes, edges[:, 0], edges[:, 1]])
    heads = np.concatenate([nodes, np.full(count, sink), edges[:, 1], edges[:, 0]])
    capacities = np.concatenate([margins.clip(0), (-margins).clip(0), weights, weights]).astype(float)
    quantized = (capacities * (_MAX_CAPACITY / capacities.max())).round().astype(np.int32)
    graph = csr_array((quantized, (tails.astype(np.int32), heads.astype(np.int32))), shape=(count + 2, count + 2))

    residual = graph - maximum_flow(graph, source, sink).flow
    residual.eliminate_zeros()
    labels = np.zeros(count + 2, bool)
    labels[breadth_first_order(residual, source, return_predecessors=False)] = True
    return labels[:count]
