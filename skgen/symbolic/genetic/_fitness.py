"""The corrected loss of many programs, on the compiled evaluator."""

from typing import NamedTuple

import numpy as np

from .._jit import inlined, kernel, lean_kernel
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
def translate(
    population: Population, chosen: np.ndarray, arity: np.ndarray, n_columns: int
) -> Batch:
    """Turn the chosen programs into machine code.

    Column ``j`` stays in register ``j``. Each level of the stack has two registers after those,
    so that an instruction never writes where it reads.
    """
    codes, bounds = population.codes, population.starts
    n_nodes = 0
    for program in chosen:
        n_nodes += bounds[program + 1] - bounds[program]
    code, constants = np.zeros((n_columns + n_nodes, 4), np.int32), np.zeros(n_columns + n_nodes)
    starts, results = np.zeros(len(chosen) + 2, np.int64), np.empty(len(chosen), np.int64)
    for j in range(n_columns):
        code[j, OP], code[j, OUT], code[j, A] = LOAD, j, j
    stack = np.empty(n_nodes, np.int32)
    at = starts[1] = n_registers = n_columns
    for i, program in enumerate(chosen):
        depth = 0
        for node in range(bounds[program + 1] - 1, bounds[program] - 1, -1):
            op = codes[node]
            if op < CONSTANT:
                stack[depth] = -2 - op
            else:
                if op == CONSTANT:
                    code[at, OP], constants[at] = FILL, population.values[node]
                else:
                    code[at, OP], code[at, A] = op, stack[depth - 1]
                    depth -= arity[op]
                    code[at, B] = stack[depth]
                out = n_columns + 2 * depth
                stack[depth] = code[at, OUT] = out + (code[at, B] == out)
                n_registers = max(n_registers, out + 2)
                at += 1
            depth += 1
        starts[i + 2], results[i] = at, stack[0]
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
