"""The two ready-made studies: the default one, and the thesis' own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

import skgen

Arms = Mapping[str, Mapping[str, Any]]

NEIGHBOR_ARMS: Arms = {f"k={k}": {"k_neighbors": k} for k in (0, 20, 40)}
DEFAULT_ARMS: Arms = {name: NEIGHBOR_ARMS[name] for name in ("k=0", "k=20")}
RATE_CONTROL = "k=0, 2x rate"
# Asking Keras would load TensorFlow into the process that only hands out the runs.
KERAS_RATES = {"adam": 0.001, "adamw": 0.001, "nadam": 0.001, "rmsprop": 0.001, "sgd": 0.01}
THESIS_NETWORKS = {"H1": (4,) * 4, "H2": (8,) * 8, "H3": (16,) * 8}


def default_models() -> dict[str, Any]:
    """Return skgen's four estimators trained on the error that ranks them.

    For the time of 20 fits each, the network has one layer less than by default, and the formula
    gets a brief search, for a size that stays readable.
    """
    return {
        "network": skgen.CorrectedMLPRegressor((128, 128), loss="absolute_error"),
        "ensemble": skgen.CorrectedEnsembleRegressor(loss="absolute_error"),
        "formula": skgen.CorrectedFormulaRegressor(
            loss="absolute_error", generations=20, max_size=30
        ),
        "symbolic": skgen.CorrectedSymbolicRegressor(loss="absolute_error"),
    }


def baseline_models() -> dict[str, Any]:
    """Return what a model must beat: gradient boosting, and the training labels' median."""
    one_arm: Arms = {"as is": {}}
    # With its default leaves of 20 rows, it underfits on this loss.
    boosting = HistGradientBoostingRegressor(loss="absolute_error", min_samples_leaf=5)
    return {
        "boosting": (boosting, one_arm),
        "constant": (DummyRegressor(strategy="median"), one_arm),
    }


def thesis_models() -> dict[str, Any]:
    """Return the thesis' networks H1, H2 and H3 and its symbolic regressor GP, uncapped."""
    shared: dict[str, Any] = {"max_ratio": np.inf, "reference_size": 0}
    networks = {
        name: skgen.CorrectedMLPRegressor(
            hidden_layer_sizes=sizes,
            activation="relu",
            optimizer="sgd",
            learning_rate=0.01,
            batch_size=32,
            epochs=500,
            l1=0.0,
            l2=0.0,
            dropout=0.0,
            **shared,
        )
        for name, sizes in THESIS_NETWORKS.items()
    }
    return {**networks, "GP": skgen.CorrectedSymbolicRegressor(generations=500, **shared)}


def with_rate_control(models: Mapping[str, Any], arms: Arms = NEIGHBOR_ARMS) -> dict[str, Any]:
    """Give each single network one more than `arms`: no correction, at twice the learning rate.

    Far from the target the corrected loss acts as a larger step. This arm shows how much of its
    gain a larger step alone would bring.
    """
    result = dict(models)
    for name, model in models.items():
        if isinstance(model, skgen.CorrectedMLPRegressor):
            control = {"k_neighbors": 0, "learning_rate": 2 * _learning_rate(model)}
            result[name] = (model, {**arms, RATE_CONTROL: control})
    return result


def _learning_rate(network: Any) -> float:
    if network.learning_rate is not None:
        return network.learning_rate
    if network.optimizer not in KERAS_RATES:
        raise ValueError(f"Set learning_rate to double it for optimizer {network.optimizer!r}.")
    return KERAS_RATES[network.optimizer]
