"""What the estimator hands to its trainer, and what it gets back."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

Weights = list[np.ndarray]  # in Keras' order


class Layers(NamedTuple):
    """The built-in network."""

    hidden_layer_sizes: tuple[int, ...]
    activation: str
    l1: float = 0.0
    l2: float = 0.0
    dropout: float = 0.0


class Settings(NamedTuple):
    """The estimator's parameters of the same names, and its network."""

    network: Layers | Callable[..., Any]  # or the user's function that builds one
    loss: str
    max_ratio: float
    optimizer: Any
    learning_rate: float | None
    batch_size: int
    epochs: int | Literal["auto"]
    early_stopping: bool | str
    n_iter_no_change: int
    callbacks: Sequence[Any]
    warm_start: bool
    verbose: int


class State(NamedTuple):
    """Where a fit ended, and so where a warm start begins."""

    weights: Weights
    n_epochs: int  # with those of the fits before it
    best_epoch: int | None  # from 0, with early stopping
    resume: dict[str, Any]  # the random streams and, for a warm start, the optimizer's variables
