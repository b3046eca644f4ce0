"""Training of one network under the thesis' loss."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._estimator import Problem
from ._keras_callbacks import KerasCallbacks
from ._learner import borrow_learner
from ._records import Settings, State, Weights
from ._validation_scores import EarlyStopping, ValidationScores


def train(
    settings: Settings,
    problem: Problem,
    earlier: State | None,
    snapshot: Callable[[Weights], dict[str, Any]],
) -> State:
    """Run the epochs, after those of an `earlier` fit; `snapshot` makes fitted attributes."""
    first = earlier.n_epochs if earlier else 0
    progress, n_epochs = problem.progress, settings.epochs
    scores = None
    if problem.val is not None:
        probability = settings.early_stopping == "probability"
        scores = ValidationScores(problem, settings.loss, probability=probability)
    stopping = EarlyStopping(settings.n_iter_no_change) if settings.early_stopping else None
    with borrow_learner(settings, problem, earlier) as learner:
        model = learner.model
        learner.start(problem.train, problem.k_neighbors)
        if stopping and scores and earlier:
            weights = [weight[None] for weight in model.get_weights()]
            stopping.begin_at(scores(partial(learner.predict, weights)), weights)
        callbacks = KerasCallbacks(settings.callbacks, settings.loss, problem.scaling.y_scale)
        at_once = 1 if progress.watched or settings.callbacks else learner.max_epochs
        progress.start(n_epochs, "epoch")
        done = 0
        with callbacks.watching(model, range(first, first + n_epochs), learner.steps_an_epoch):
            while done < n_epochs:
                callbacks.begin_epoch()
                loss, weights = learner.train(min(at_once, n_epochs - done), callbacks)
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
        resume = learner.finish()
        if not stopping:
            return State(model.get_weights(), first + done, None, resume)
        best = first + stopping.best_epoch - 1
        if earlier and earlier.best_epoch is not None and not stopping.best_epoch:
            best = earlier.best_epoch
        return State(stopping.weights, first + done, best, resume)
