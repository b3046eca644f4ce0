"""gplearn's selection and variation, compiled; each step draws the numbers that gplearn's does."""

import numpy as np

from ..._core.jit import kernel, lean_kernel
from ._population import CONSTANT, MAX_NODES, TOO_MANY_NODES, Breeding, Population
from ._random_stream import LANES, WORDS, below, seed_streams, uniform


@lean_kernel
def _tournament(stream: np.ndarray, fitness: np.ndarray, size: int) -> int:
    winner = below(stream, len(fitness))
    for _ in range(size - 1):
        contender = below(stream, len(fitness))
        winner = contender if fitness[contender] < fitness[winner] else winner
    return winner


@lean_kernel
def _terminal(stream: np.ndarray, breeding: Breeding) -> tuple[int, float]:
    column = below(stream, breeding.n_features + breeding.has_constants)
    if column < breeding.n_features:
        return -2 - column, 0.0
    low, high = breeding.const_range
    return CONSTANT, low + (high - low) * uniform(stream)


@lean_kernel
def _random_program(
    stream: np.ndarray, breeding: Breeding, codes: np.ndarray, values: np.ndarray
) -> int:
    """Write a random program to the start of the arrays, and return its length."""
    full = below(stream, 2) if breeding.init_method == 2 else breeding.init_method
    shallowest, deepest = breeding.init_depth
    max_depth = shallowest + below(stream, deepest + 1 - shallowest)
    n_functions = len(breeding.functions)
    missing = 0  # two bits for each open operator, innermost lowest: the arguments that it lacks
    depth = length = 0
    while depth or not length:
        branches = True
        if length:
            choice = below(stream, breeding.n_features + n_functions)
            branches = depth < max_depth and (full == 1 or choice <= n_functions)
            missing -= 1
        if branches:
            codes[length], values[length] = breeding.functions[below(stream, n_functions)], 0.0
            missing = missing << 2 | breeding.arity[codes[length]]
            depth += 1
        else:
            codes[length], values[length] = _terminal(stream, breeding)
            while depth and not missing & 3:
                depth, missing = depth - 1, missing >> 2
        length += 1
    return length


@lean_kernel
def _subtree(
    stream: np.ndarray, arity: np.ndarray, codes: np.ndarray, first: int, last: int
) -> tuple[int, int]:
    """Pick a subtree of the nodes ``first:last``; an operator is 9 times as likely as a leaf."""
    total = 0
    for node in range(first, last):
        total += 1 + 8 * (codes[np.uint64(node)] >= 0)
    target = uniform(stream) * total
    start, reached = first, 1 + 8 * (codes[first] >= 0)
    while reached < target:
        start += 1
        reached += 1 + 8 * (codes[start] >= 0)
    end, missing = start, 1
    while missing:
        missing += (arity[codes[end]] if codes[end] >= 0 else 0) - 1
        end += 1
    return start, end


@lean_kernel
def _point_mutation(
    stream: np.ndarray, breeding: Breeding, codes: np.ndarray, values: np.ndarray
) -> None:
    # All nodes are chosen before any is replaced; NaN marks them.
    for node in range(len(codes)):
        if uniform(stream) < breeding.p_point_replace:
            values[node] = np.nan
    for node in range(len(codes)):
        if not np.isnan(values[node]):
            continue
        if codes[node] >= 0:
            arity = breeding.arity[codes[node]]
            alike = breeding.unary if arity == 1 else breeding.binary
            codes[node], values[node] = alike[below(stream, len(alike))], 0.0
        else:
            codes[node], values[node] = _terminal(stream, breeding)


@lean_kernel
def _append(source: Population, first: int, last: int, target: Population, at: int) -> int:
    for i in range(last - first):
        target.codes[np.uint64(at + i)] = source.codes[np.uint64(first + i)]
        target.values[np.uint64(at + i)] = source.values[np.uint64(first + i)]
    return at + last - first


@lean_kernel
def _offspring(
    stream: np.ndarray,
    breeding: Breeding,
    parents: Population,
    fitness: np.ndarray,
    spare: Population,
    children: Population,
    at: int,
) -> int:
    """Write one child to `children` from `at` on, and return where it ends."""
    zero = np.int64(0)  # a literal would make numba compile the callees twice
    if len(fitness) == 0:
        length = _random_program(stream, breeding, spare.codes, spare.values)
        return _append(spare, zero, length, children, at)
    method, arity = uniform(stream), breeding.arity
    crossover, subtree_mutation, hoist, point_mutation = breeding.method_probs
    parent = _tournament(stream, fitness, breeding.tournament_size)
    first, last = parents.starts[parent], parents.starts[parent + 1]
    if method >= hoist:
        end = _append(parents, first, last, children, at)
        if method < point_mutation:
            _point_mutation(stream, breeding, children.codes[at:end], children.values[at:end])
        return end
    source, low, high = parents, first, last
    if method < crossover:
        donor = _tournament(stream, fitness, breeding.tournament_size)
        low, high = parents.starts[donor], parents.starts[donor + 1]
    elif method < subtree_mutation:
        source, low = spare, zero
        high = _random_program(stream, breeding, spare.codes, spare.values)
    cut_start, cut_end = _subtree(stream, arity, parents.codes, first, last)
    if method >= subtree_mutation:
        low, high = cut_start, cut_end
    low, high = _subtree(stream, arity, source.codes, low, high)
    at = _append(parents, first, cut_start, children, at)
    at = _append(source, low, high, children, at)
    return _append(parents, cut_end, last, children, at)


@kernel
def _with_room(population: Population, used: int, capacity: int) -> Population:
    larger = Population(np.empty(capacity, np.int32), np.empty(capacity), population.starts)
    _append(population, np.int64(0), used, larger, np.int64(0))
    return larger


@kernel
def breed(
    breeding: Breeding, parents: Population, fitness: np.ndarray, seeds: np.ndarray
) -> Population:
    """Return one child for each seed."""
    largest_random, largest_parent = 2 ** (breeding.init_depth[1] + 2), 0
    for i in range(len(fitness)):
        largest_parent = max(largest_parent, parents.starts[i + 1] - parents.starts[i])
    largest_child = 2 * largest_parent + largest_random
    starts = np.zeros(len(seeds) + 1, np.int64)
    spare = Population(np.empty(largest_random, np.int32), np.empty(largest_random), starts)
    children = _with_room(spare, starts[0], len(parents.codes) * 5 // 4 + largest_child)
    state = np.zeros((WORDS + 1, LANES), np.uint32)
    for i in range(len(seeds)):
        if i % LANES == 0:
            seed_streams(state, seeds[i : i + LANES])
        if starts[i] > MAX_NODES:
            raise ValueError(TOO_MANY_NODES)
        if starts[i] + largest_child > len(children.codes):
            children = _with_room(children, starts[i], 2 * starts[i] + largest_child)
        stream = state[:, i % LANES]
        starts[i + 1] = _offspring(stream, breeding, parents, fitness, spare, children, starts[i])
    return Population(children.codes[: starts[-1]], children.values[: starts[-1]], starts)
