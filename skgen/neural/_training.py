"""Training of one network under the thesis' loss."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._estimator import Problem
from ._duration import MAX_EPOCHS, choose_epochs
from ._keras_callbacks import KerasCallbacks
from ._learner import Learner, borrow_learner
from ._records import Settings, State, Weights
from ._validation_scores import EarlyStopping, ValidationScores


def train(
    settings: Settings,
    problem: Problem,
    earlier: State | None,
    snapshot: Callable[[Weights], dict[str, Any]],
) -> State:
    """Run the epochs, after those of an `earlier` fit; `snapshot` makes fitted attributes."""
    callbacks = KerasCallbacks(settings.callbacks, settings.loss, problem.scaling.y_scale)
    scores = None
    if problem.val is not None:
        probability = settings.early_stopping == "probability"
        scores = ValidationScores(problem, settings.loss, probability=probability)
    stopping = EarlyStopping(settings.n_iter_no_change) if settings.early_stopping else None
    progress, first = problem.progress, earlier.n_epochs if earlier else 0
    watched = progress.watched or settings.callbacks
    with borrow_learner(settings, problem, earlier) as learner:
        model, done, end = learner.model, first, first + _n_epochs(settings, problem, learner)
        learner.start(problem.train, problem.k_neighbors)
        if stopping and scores and earlier:
            weights = [weight[None] for weight in model.get_weights()]
            stopping.begin_at(scores(partial(learner.predict, weights)), weights)
        progress.start(end - first, "epoch")
        with callbacks.watching(model, range(first, end), learner.steps_an_epoch):
            while done < end:
                callbacks.begin_epoch()
                at_once = 1 if watched else min(learner.max_epochs, end - done)
                loss, weights = learner.train(at_once, callbacks)
                if watched:
                    learner.publish()
                predict = partial(learner.predict, weights)
                values = {"loss": loss} | (scores(predict) if scores else {})
                if stopping:
                    n_counted = stopping.watch(values, weights)
                    values = {name: value[:n_counted] for name, value in values.items()}
                done += len(values["loss"])
                stop = progress.record(lambda: snapshot(model.get_weights()), **values)
                stop |= callbacks.end_epoch(values, scores, predict)
                if stop or (stopping and stopping.over):
                    break
            learner.publish()
        resume = learner.finish()
        if stopping:
            return State(stopping.weights, done, _best_epoch(stopping, earlier), resume)
        return State(model.get_weights(), done, None, resume)


def _n_epochs(settings: Settings, problem: Problem, learner: Learner) -> int:
    if settings.epochs != "auto":
        return int(settings.epochs)
    if settings.early_stopping:
        return MAX_EPOCHS
    if settings.verbose:
        print("[CorrectedMLPRegressor] choosing the epochs by held-out loss", flush=True)
    return choose_epochs(learner, problem, settings.loss)


def _best_epoch(stopping: EarlyStopping, earlier: State | None) -> int:
    """Return the kept epoch's position in the history of this fit and of those before it."""
    if earlier and earlier.best_epoch is not None and not stopping.best_epoch:
        return earlier.best_epoch
    return (earlier.n_epochs if earlier else 0) + stopping.best_epoch - 1
