"""Finding the items that belong together."""

import numpy as np


def first_alike(key: np.ndarray) -> np.ndarray:
    """int (item,): the first item that has the same key, which may be itself."""
    _, first, same = np.unique(key, return_index=True, return_inverse=True)
    return first[same]


def places_of(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each wanted value stands in `among`, which holds them all, in any order."""
    order = np.argsort(among, kind="stable")
    return order[np.searchsorted(among, wanted, sorter=order)]


def linked_groups(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """int (count,): the group of each item, from 0 in order of appearance, where one[n] goes with other[n]."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(one), bool), (one, other)), shape=(count, count))
    return connected_components(links, directed=False)[1]
