"""The ensemble of format 1, which had networks alone and symmetric intervals."""

import numpy as np

from .._core.saving import State, upgrades
from ..ensemble import CorrectedEnsembleRegressor
from ..ensemble._loss import Link
from ..ensemble._model import Model
from ..ensemble._predictors import N_LAYERS, wave
from ..ensemble._quantiles import Calibration
from ..ensemble._unfamiliar import Range

TABLE_SHARE = 0.2  # of an interval's spread


@upgrades(CorrectedEnsembleRegressor, from_version=1)
def blend_of_networks_alone(state: State) -> None:
    """Make the networks a blend of one kind, and their intervals a symmetric distribution.

    The intervals keep their coverage. Their width no longer follows the neighbours' residuals,
    which are dropped.
    """
    if "weights_" not in state:
        return
    scaling, old = state["scaling_"], state.pop("_calibration")
    center, n_columns = scaling["y_mean"] / scaling["y_scale"], len(scaling["x_mean"])
    n_members = len(state["weights_"]["output"])
    blend = {
        "link": Link(False, center, 1.0, 0.0)._asdict(),
        "limits": (-np.inf, np.inf),
        "shares": {"networks": 1.0},
        "correction": (1.0, 0.0),
        "linear": {
            "coefficients": np.zeros((n_members, n_columns)),
            "intercept": np.zeros(n_members),
            "effects": np.zeros((n_members, 0)),
            "means": np.zeros((n_members, 0)),
        },
        "networks": _networks(state["weights_"], n_columns),
    }
    everywhere = Range(np.full(n_columns, -np.inf), np.full(n_columns, np.inf), np.zeros(n_columns))
    spreads = TABLE_SHARE * old["spreads"].mean() + (1 - TABLE_SHARE) * old["spreads"]
    ratios, shares = old["ratios"]["alone"]
    coverages = shares / (1 + 1 / len(ratios))
    probabilities = np.r_[1 - coverages[::-1], 1 + coverages] / 2
    state["weights_"] = Model(
        scaling["y_scale"],
        blend,
        everywhere,
        np.array([old["levels"] + center, spreads]),
        calibration=Calibration(np.zeros(1), probabilities, np.r_[-ratios[::-1], ratios][None]),
    ).save()
    state["_labels_digest"] = None


def _networks(old: State, n_columns: int) -> State:
    """Multiply the scales in, and drop the columns of zeros that the table was padded with."""
    n_members, padded, _ = old["scale"].shape
    scale = old["scale"][:, :n_columns, 0]
    no_waves = np.zeros((n_members, 0, 1, 1))
    waves = {name: old.get(name, no_waves)[:, :n_columns] for name in ("frequency", "phase", "mix")}
    _, n_waved, n_mixes, n_waves = waves["mix"].shape
    waves["mix"] = waves["mix"] * scale[:, :n_waved, None, None] / n_waves**0.5
    weights = waves | {
        "slots": np.zeros((0, 3), np.int32),
        "waved": np.arange(n_waved),
        "embedding": np.zeros((n_members, 0)),
        "output": old["output"].mT / old["output"].shape[1] ** 0.5,
        "bias_output": old["bias_output"],
    }
    for layer in range(N_LAYERS):
        fan_in = old[f"kernel_{layer}"].shape[2]
        weights[f"kernel_{layer}"] = 0.5 * old[f"kernel_{layer}"] / fan_in**0.5
        weights[f"bias_{layer}"] = 0.5 * old[f"bias_{layer}"]
    kernel = weights["kernel_0"]
    plain, mixed = kernel[..., :n_columns], kernel[..., padded : padded + n_waved * n_mixes]
    if n_waved:  # the waves of a 0 are constants
        constants = old["mix"] @ wave(old["phase"]) * old["scale"][..., None] / n_waves**0.5
        padding = constants[:, n_columns:].reshape(n_members, -1, 1)
        weights["bias_0"] += kernel[..., padded + n_waved * n_mixes :] @ padding
    summary = np.zeros((*kernel.shape[:2], 1))  # of the linear member, which the networks ignore
    weights["kernel_0"] = np.concatenate([plain * scale[:, None], summary, mixed], axis=2)
    return weights
