"""Planted label noise, for studies of how a loss copes with wrong labels."""

import numpy as np

NOISE_KINDS = ("clean", "gauss", "swap", "gross")


def corrupt_labels(
    y: np.ndarray, noise: str, random_state: int | np.random.Generator | None = None
) -> np.ndarray:
    """Return a copy of the labels with noise of one kind planted in it.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels. Sizes below are in their standard deviations.
    noise : {"clean", "gauss", "swap", "gross"}
        ``"gauss"`` adds normal noise of size 0.5 to every label, ``"swap"`` gives 20% of the rows
        another row's label, and ``"gross"`` moves 10% of them up or down by 3 to 8.
    random_state : int, Generator or None
        Seeds the noise.

    Returns
    -------
    ndarray of shape (n_samples,)
        The noisy labels; compare them with `y` to see which rows changed.
    """
    if noise not in NOISE_KINDS:
        raise ValueError(f"noise must be one of {NOISE_KINDS}, got {noise!r}.")
    rng = np.random.default_rng(random_state)
    noisy = np.array(y, dtype=np.float64)
    n, spread = len(noisy), noisy.std()
    if noise == "gauss":
        noisy += rng.normal(0, 0.5 * spread, n)
    elif noise == "swap":
        rows = rng.choice(n, round(0.2 * n), replace=False)
        noisy[rows] = noisy[(rows + rng.integers(1, n, len(rows))) % n]
    elif noise == "gross":
        rows = rng.choice(n, round(0.1 * n), replace=False)
        noisy[rows] += spread * rng.choice([-1, 1], len(rows)) * rng.uniform(3, 8, len(rows))
    return noisy
