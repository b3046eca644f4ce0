"""The corrected loss of many programs, on the compiled evaluator."""

from typing import NamedTuple

import numpy as np

from ..._core.jit import inlined, kernel, lean_kernel
from .._machine import (
    BLOCK,
    FILL,
    LOAD,
    OP,
    OUT,
    STRIDE,
    WEIGHT,
    A,
    B,
    Table,
    aligned,
    block_loss,
    execute,
)
from ._population import CONSTANT, Population


class Batch(NamedTuple):
    """Programs as machine code. Piece 0 loads the columns, and piece ``i + 1`` is program ``i``."""

    code: np.ndarray
    constants: np.ndarray
    starts: np.ndarray
    results: np.ndarray  # the register of each program's value
    registers: np.ndarray  # with a spare one at the end


@inlined
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def fingerprints(population: Population) -> np.ndarray:
    """Hash each program to 64 bits."""
    result = np.zeros(len(population.starts) - 1, np.uint64)
    bits = population.values.view(np.uint64)
    for i in range(len(result)):
        first, total = population.starts[i], np.uint64(0)
        for position in range(population.starts[i + 1] - first):
            node = np.uint64(first + position)
            label = np.uint64((position + 1) << 32) + np.uint64(np.uint32(population.codes[node]))
            total += _scramble(_scramble(label) ^ bits[node])
        result[i] = total
    return result


@kernel
def _merge_subtrees(
    population: Population, chosen: np.ndarray, arity: np.ndarray, n_columns: int
) -> Batch:
    """List each distinct subtree once, as an instruction whose operands are earlier ones."""
    codes, bounds, bits = population.codes, population.starts, population.values.view(np.uint64)
    most = n_columns
    for program in chosen:
        most += bounds[program + 1] - bounds[program]
    code, constants = np.zeros((most, 4), np.int32), np.zeros(most)
    starts, results = np.zeros(len(chosen) + 2, np.int64), np.empty(len(chosen), np.int64)
    for j in range(n_columns):
        code[j, OP], code[j, A] = LOAD, j
    index, stack = np.zeros(2 * most, np.int32), np.empty(most, np.int32)  # 0 is a free slot
    at = starts[1] = n_columns
    for i, program in enumerate(chosen):
        depth = 0
        for node in range(bounds[program + 1] - 1, bounds[program] - 1, -1):
            op, a, b, value = int(codes[node]), 0, 0, population.values[node]
            if op < CONSTANT:
                stack[depth] = -2 - op
                depth += 1
                continue
            if op == CONSTANT:
                op = FILL
            else:
                a, b = stack[depth - 1], stack[depth - arity[op]]
                depth -= arity[op]
            key = _scramble(np.uint64((np.int64(a) << 34) + (np.int64(b) << 6) + op) ^ bits[node])
            slot = int(np.int64(key >> np.uint64(33))) * len(index) >> 31
            while index[slot]:
                twin = index[slot]
                same_operands = code[twin, A] == a and code[twin, B] == b
                if code[twin, OP] == op and same_operands and constants[twin] == value:
                    break
                slot = slot + 1 if slot + 1 < len(index) else 0
            if not index[slot]:
                code[at, OP], code[at, A], code[at, B], constants[at] = op, a, b, value
                index[slot] = at
                at += 1
            stack[depth] = index[slot]
            depth += 1
        starts[i + 2], results[i] = at, stack[0]
    return Batch(code[:at], constants[:at], starts, results, np.empty((0, 0)))


@kernel
def translate(
    population: Population, chosen: np.ndarray, arity: np.ndarray, n_columns: int
) -> Batch:
    """Turn the chosen programs into machine code that computes a shared subtree once.

    A value's register is taken over after its last reader, so few are in use at a time.
    """
    code, constants, starts, results, _ = _merge_subtrees(population, chosen, arity, n_columns)
    readers = np.zeros(len(code), np.int64)
    readers[:n_columns] = 1  # never released
    for step in range(n_columns, len(code)):
        readers[code[step, A]] += 1
        readers[code[step, B]] += 1
    for result in results:
        readers[result] += 1
    free, n_free, n_registers = np.empty(len(code), np.int32), 0, n_columns
    for j in range(n_columns):
        code[j, OUT] = j
    for i in range(len(results)):
        for step in range(starts[i + 1], starts[i + 2]):
            if n_free:
                n_free -= 1
                code[step, OUT] = free[n_free]
            else:
                code[step, OUT] = n_registers
                n_registers += 1
            for field in A, B:
                source = code[step, field]
                code[step, field] = free[n_free] = code[source, OUT]
                readers[source] -= 1
                n_free += readers[source] == 0
        source = results[i]
        results[i] = free[n_free] = code[source, OUT]
        readers[source] -= 1
        n_free += readers[source] == 0
    return Batch(code, constants, starts, results, aligned(n_registers + 1, STRIDE))


@lean_kernel
def _subsample(
    table: Table, start: int, size: int, seed: int, wanted: int, weight: np.ndarray
) -> int:
    """Draw this block's part of a sample of `wanted` of the remaining rows; return the rest."""
    for i in range(size):
        row = start + i
        chance = (_scramble(np.uint64((seed << 32) + row)) >> np.uint64(11)) / 2.0**53
        taken = row < table.n_rows and chance * (table.n_rows - row) < wanted
        weight[i] = table.terms[WEIGHT, row] * taken
        wanted -= int(taken)
    return wanted


@lean_kernel
def add_losses(
    batch: Batch, table: Table, first_row: int, last_row: int, seeds: np.ndarray, sums: np.ndarray
) -> None:
    """Add some rows' losses to ``sums[0]``.

    With `seeds`, each program sees its own sample: ``sums[1]`` gathers the sample's weight, and
    ``sums[2]`` counts down the rows that it still needs.
    """
    code, constants, starts, results, registers = batch
    for start in range(first_row, last_row, BLOCK):
        size = min(BLOCK, last_row - start)
        execute(code[: starts[1]], constants, table.columns, start, size, registers)
        weight = registers[-1] if len(seeds) else table.terms[WEIGHT, start:]
        for i in range(len(results)):
            low, high = starts[i + 1], starts[i + 2]
            execute(code[low:high], constants[low:high], table.columns, start, size, registers)
            if len(seeds):
                sums[2, i] = _subsample(table, start, size, seeds[i], int(sums[2, i]), weight)
                sums[1, i] += weight[:size].sum()
            sums[0, i] += block_loss(table, start, size, registers[results[i]], weight)
