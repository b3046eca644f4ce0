"""The reading and encoding of tables, which in format 1 only the Standardizer did."""

import numpy as np

from .._core.saving import State, upgrades
from .._estimator import CorrectedRegressor
from .._tables.columns import DATE, NUMBER
from .._tables.dates import ISO
from .._tables.encoder import Encoder
from .._tables.levels import GAP_NAME, levels_of
from .._tables.numeric import NumberEncoder
from .._tables.reader import Reader
from .._tables.standardizer import Standardizer


@upgrades(Standardizer, from_version=1)
def keep_the_columns(state: State) -> None:
    """Go on giving one column a number or date, and one for each listed category."""
    if "mean_" not in state:
        return
    details: dict[int, State] = {
        j: {"format": ISO} if kind == DATE else {}
        for j, kind in enumerate(state["kinds_"])
        if kind != NUMBER
    }
    for j, names in state["categories_"].items():
        levels = levels_of(names.tolist(), closed=False)
        levels["gap"] = levels["codes"].get(GAP_NAME, levels["gap"])
        # Another spelling of a value, such as 1 for "01", counted as a new value.
        levels["codes"] = {name: code for code, name in enumerate(levels["names"])}
        details[j] = {"levels": {"": levels}}
    n_numbers = len(state["numeric_columns_"])
    numbers = _plain_numbers(state["mean_"][:n_numbers], state["scale_"][:n_numbers])
    indicated = [np.arange(len(names), dtype=np.int32) for names in state["categories_"].values()]
    state["_reading"] = Reader(_names(state), state["kinds_"], details)._asdict()
    state["_encoding"] = Encoder(numbers, indicated, {}).save()
    state["passthrough_"] = False


@upgrades(CorrectedRegressor, from_version=1)
def read_plain_numbers(state: State) -> None:
    """Give an estimator the reader and encoder of a numeric table."""
    if "scaling_" not in state:
        return
    reader = Reader(_names(state), [NUMBER] * state["n_features_in_"], {})
    if origin := state.pop("_origin", None):
        reader = _behind_a_standardizer(state, reader, origin)
    numbers = _plain_numbers(state["scaling_"]["x_mean"], state["scaling_"]["x_scale"])
    state["_reading"], state["_encoding"] = reader._asdict(), Encoder(numbers, [], {}).save()


def _behind_a_standardizer(state: State, reader: Reader, origin: State) -> Reader:
    """Keep a pipeline's formula, which was given standardized columns, in the caller's units."""
    reader = reader._replace(
        names=origin["names"], saved_units=np.stack([origin["scale"], origin["mean"]])
    )
    scaling = state["scaling_"]
    state["scaling_"] = scaling | {
        "x_mean": reader.read(scaling["x_mean"][None]).numbers[0],
        "x_scale": scaling["x_scale"] * np.where(np.isinf(scaling["x_scale"]), 1, origin["scale"]),
    }
    if sample := state["reference_"]:
        state["reference_"] = sample | {"X": reader.read(sample["X"]).numbers}
    return reader


def _names(state: State) -> list[str | int]:
    return list(state.get("feature_names_in_", range(state["n_features_in_"])))


def _plain_numbers(mean: np.ndarray, scale: np.ndarray) -> NumberEncoder:
    none, no_values = np.arange(0), np.empty(0)
    return NumberEncoder(
        fenced=none,
        fences=np.empty((0, 2)),
        kept=np.arange(len(mean)),
        logged=none,
        log_units=no_values,
        signed_logs=True,
        flagged=none,
        waved=none,
        frequencies=no_values,
        mean=mean,
        scale=scale,
    )
