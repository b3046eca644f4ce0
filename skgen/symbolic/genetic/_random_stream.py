"""The numbers that ``numpy.random.RandomState(seed)`` gives, for many seeds at once.

gplearn seeds a new Mersenne Twister for each program and draws about 50 numbers from it. Drawing
the same numbers makes both engines breed the same programs. A library's generator would spend
more on seeding than the program costs to evaluate, so this one seeds LANES generators side by
side with vector instructions, and advances each only as far as it is used.

A stream is one column of the uint32 state: 624 words, and then the position of the next one.
"""

from typing import Any

import numpy as np

from ..._core.jit import inlined, kernel

LANES = 16
WORDS = 624


@kernel
def seed_streams(state: np.ndarray, seeds: np.ndarray) -> None:
    """Start the first ``len(seeds)`` streams of `state`, which is ``(WORDS + 1, LANES)``."""
    for lane in range(len(seeds)):
        state[0, lane] = seeds[lane]
        state[WORDS, lane] = 0
    words = state.reshape(-1)
    for i in range(LANES, WORDS * LANES):
        last = words[np.uint64(i - LANES)]
        mixed = np.uint32(last ^ (last >> np.uint32(30)))
        words[np.uint64(i)] = np.uint32(1812433253) * mixed + np.uint32(i // LANES)


@inlined
def _next_word(stream: np.ndarray) -> Any:
    i = np.int64(stream[WORDS])
    following = i + 1 if i + 1 < WORDS else 0
    y = (np.int64(stream[i]) & 0x80000000) | (np.int64(stream[following]) & 0x7FFFFFFF)
    y = np.int64(stream[i + 397 if i < 227 else i - 227]) ^ (y >> 1) ^ (-(y & 1) & 0x9908B0DF)
    stream[i], stream[WORDS] = y, following
    y ^= y >> 11
    y ^= (y << 7) & 0x9D2C5680
    y ^= (y << 15) & 0xEFC60000
    return y ^ (y >> 18)


@inlined
def uniform(stream: np.ndarray) -> float:
    """Draw from [0, 1)."""
    high = _next_word(stream) >> 5
    return (high * 2**26 + (_next_word(stream) >> 6)) / 2**53


@inlined
def below(stream: np.ndarray, bound: int) -> int:
    """Draw an integer from 0 to ``bound - 1``."""
    if bound == 1:
        return 0
    mask = bound - 1
    for shift in (1, 2, 4, 8, 16):
        mask |= mask >> shift
    while True:
        value = _next_word(stream) & mask
        if value < bound:
            return value
