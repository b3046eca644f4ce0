"""One network under the thesis' loss."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._core.validation import MAX_RATIO, Interval, StrOptions, integer
from .._estimator import CorrectedRegressor, Problem
from .._tables.reader import Cells
from . import _forks  # noqa: F401
from ._dense import ACTIVATIONS, block_rows, for_columns, forward, in_blocks
from ._records import Layers, Settings, State, Weights

KERAS_BLOCK_ROWS = 2**16


class CorrectedMLPRegressor(CorrectedRegressor):
    """A Keras network trained on the neighbourhood-corrected loss.

    Features and target are standardized inside. The built-in network predicts in NumPy, so a
    saved one loads without TensorFlow.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(128, 128, 128)
        Units of each hidden layer.
    activation : str, default="relu"
        One of "elu", "gelu", "leaky_relu", "linear", "relu", "selu", "sigmoid", "silu",
        "softplus" and "tanh".
    k_neighbors : int, default=20
        Neighbours of each row; 0 turns the correction off.
    max_ratio : float, default=4.0
        Cap on the correction; ``inf`` gives the thesis' formula.
    loss : {"absolute_error", "squared_error", "huber"}, default="absolute_error"
        The base loss.
    optimizer : str, class or instance, default="adam"
        Any Keras optimizer. An instance is copied, not changed.
    learning_rate : float, default=None
        A constant rate. None keeps the optimizer's own: 0.001 for "adam" and 0.01 for "sgd".
    batch_size : int, default=32
        Rows a step.
    epochs : int or "auto", default="auto"
        Passes over the rows in one call of ``fit``. "auto" guards against overfitting: trial runs
        on part of ``X`` choose up to 200 epochs (unless `early_stopping` does), the weights of the
        last epochs are averaged, and the built-in network restrains rare and useless features.
        A number does none of this.
    early_stopping : bool or "probability", default=False
        Stop when the validation rows' absolute error stops falling (True) or their probability
        score stops rising ("probability"), and keep the best epoch's weights.
    validation_fraction : float, default=0.1
        Share of the rows that `early_stopping` holds out when ``fit`` gets no ``X_val``.
    n_iter_no_change : int, default=20
        Epochs without a better score after which `early_stopping` stops.
    l1, l2 : float, default=0.0
        Penalties on the sum of the kernels' absolute values and of their squares.
    dropout : float, default=0.0
        Share of each hidden layer's outputs that is dropped in training.
    model : callable, default=None
        A function that builds a Keras model with one output, to use instead of the network that
        `hidden_layer_sizes`, `activation`, `l1`, `l2` and `dropout` describe. As in scikeras, it
        may take ``meta`` and ``compile_kwargs``. If it compiles the model, that optimizer is
        used; the loss is always the corrected one.
    callbacks : list of Keras callbacks, default=None
        Their logs hold ``loss`` and, with validation rows, ``val_loss`` and ``val_mae``.
    warm_start : bool, default=False
        Go on from the last fit's weights, optimizer state and standardization.
    reference_size : int, default=10_000
        Training rows kept for :class:`GeneralizationScorer`; 0 keeps none.
    save_reference : bool, default=False
        Whether a pickle holds those rows, so that the scorer works on the loaded model.
    random_state : int, RandomState or None, default=None
        Seeds the first weights, the batches, dropout and the held-out rows, all of which are the
        same for every `k_neighbors`.
    verbose : int, default=0
        1 prints a line a second, and 2 prints more often.

    Attributes
    ----------
    history_ : dict of ndarray
        One value an epoch: ``"loss"``, the mean over its batches without penalties; with
        validation rows ``"val_mae"``; and ``"val_probability"`` when stopping on it.
    best_epoch_ : int or None
        With `early_stopping`, the position in `history_` of the epoch that was kept.
    network_ : dict
        The ``"weights"`` in Keras' order, and the ``"activation"`` or ``"builder"``.
    k_neighbors_ : int
        The number of neighbours used.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 200)[:, None]
    >>> network = CorrectedMLPRegressor(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> network.score(X, np.sin(X[:, 0])) > 0.99
    True
    """

    _parameter_constraints = CorrectedRegressor._parameter_constraints | {
        "hidden_layer_sizes": ["array-like", integer(1)],
        "activation": [StrOptions(set(ACTIVATIONS))],
        "max_ratio": MAX_RATIO,
        "optimizer": [object],  # checked by Keras, which is not imported yet
        "learning_rate": [Interval(Real, 0, None, closed="left"), None],
        "batch_size": [integer(1)],
        "epochs": [integer(1), StrOptions({"auto"})],
        "early_stopping": ["boolean", StrOptions({"probability"})],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [integer(1)],
        "l1": [Interval(Real, 0, None, closed="left")],
        "l2": [Interval(Real, 0, None, closed="left")],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "model": [callable, None],
        "callbacks": [list, tuple, None],
        "warm_start": ["boolean"],
    }
    network_: dict[str, Any]
    best_epoch_: int | None
    n_features_in_: int
    _keras_model: Any
    _resume: dict[str, Any]

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (128, 128, 128),
        activation: str = "relu",
        *,
        k_neighbors: int = 20,
        max_ratio: float = 4.0,
        loss: str = "absolute_error",
        optimizer: Any = "adam",
        learning_rate: float | None = None,
        batch_size: int = 32,
        epochs: int | str = "auto",
        early_stopping: bool | str = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        l1: float = 0.0,
        l2: float = 0.0,
        dropout: float = 0.0,
        model: Callable[..., Any] | None = None,
        callbacks: Sequence[Any] | None = None,
        warm_start: bool = False,
        reference_size: int = 10_000,
        save_reference: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.k_neighbors = k_neighbors
        self.max_ratio = max_ratio
        self.loss = loss
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.l1 = l1
        self.l2 = l2
        self.dropout = dropout
        self.model = model
        self.callbacks = callbacks
        self.warm_start = warm_start
        self.reference_size = reference_size
        self.save_reference = save_reference
        self.random_state = random_state
        self.verbose = verbose

    @property
    def model_(self) -> Any:
        """The fitted network as a Keras model, from standardized features to the standardized y."""
        check_is_fitted(self)
        return self._keras_model or self._rebuilt_model()

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_keras_model": None} if "_keras_model" in state else state

    def _held_out_fraction(self) -> float:
        return self.validation_fraction if self.early_stopping else 0.0

    def _can_continue(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "network_")

    def _train(self, problem: Problem, **fit_params: Any) -> None:
        settings, earlier = self._settings(), self._state() if problem.warm else None
        from ._training import train

        state = train(settings, problem, earlier, self._fitted_network)
        self.__dict__ |= self._fitted_network(state.weights)
        self.best_epoch_, self._resume = state.best_epoch, state.resume
        if self.model:
            self._keras_model = self._rebuilt_model()

    def _predict(self, cells: Cells) -> np.ndarray:
        X = self._encode(cells)
        scaling, weights = self._scaling, self.network_["weights"]
        if "builder" in self.network_:
            from ._keras_models import keras_predict

            self._keras_model = self.model_
            size, predict = KERAS_BLOCK_ROWS, partial(keras_predict, self._keras_model)
        else:
            size = block_rows(weights)

            def predict(rows: np.ndarray) -> np.ndarray:  # type: ignore[misc]
                return forward(weights, self.network_["activation"], rows.T)

        return scaling.restore_target(in_blocks(lambda x: predict(scaling.features(x)), X, size))

    def _settings(self) -> Settings:
        values = vars(self) | {"network": self._network(), "callbacks": self.callbacks or ()}
        return Settings._make(values[name] for name in Settings._fields)

    def _network(self) -> Layers | Callable[..., Any]:
        if hasattr(self.model, "trainable_variables"):
            raise TypeError("model must be a function that builds a Keras model, not a model.")
        if self.model:
            if self.l1 or self.l2 or self.dropout:
                raise ValueError(
                    "l1, l2 and dropout act on the built-in network; put them in model."
                )
            return self.model
        sizes = tuple(np.atleast_1d(self.hidden_layer_sizes).tolist())
        if not all(isinstance(size, int) and size > 0 for size in sizes):
            raise ValueError(
                f"hidden_layer_sizes must be positive integers, got {self.hidden_layer_sizes!r}."
            )
        return Layers(sizes, self.activation, float(self.l1), float(self.l2), float(self.dropout))

    def _state(self) -> State:
        """Return where the last fit ended, if the network is still the same."""
        if any(self.network_.get(name) != value for name, value in self._design().items()):
            raise ValueError(
                "warm_start cannot go on with another hidden_layer_sizes, activation or model."
            )
        n_epochs = len(self.history_["loss"])
        return State(self.network_["weights"], n_epochs, self.best_epoch_, self._resume)

    def _design(self) -> dict[str, Any]:
        network = self._network()
        if not isinstance(network, Layers):
            return {"builder": network}
        return {"hidden_layer_sizes": network.hidden_layer_sizes, "activation": network.activation}

    def _fitted_network(self, weights: Weights) -> dict[str, Any]:
        if not self.model:
            weights = [w.astype(np.float64) for w in for_columns(weights, self._encoder.width)]
        return {"network_": self._design() | {"weights": weights}, "_keras_model": None}

    def _rebuilt_model(self) -> Any:
        from ._keras_models import build_model

        design = dict(self.network_)
        weights = design.pop("weights")
        network = design.get("builder") or Layers(**design)
        model = build_model(network, self._encoder.width, self._seed)
        model.set_weights(weights)
        return model
