"""The order in which the members are trained, steered by their out-of-fold predictions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ._blend import Blend, labels_of
from ._folds import Folds, Members
from ._labels import NO_KNEE, Labels
from ._linear import LinearFit, LinearMembers
from ._loss import ABSOLUTE, Link, Targets
from ._networks import NetworkMembers
from ._predictors import Inputs
from ._settings import Settings, TreeSettings
from ._shares import ALONE, Trial
from ._trees import TreeFit, TreeMembers


class Check(NamedTuple):
    """The ensemble at one point of its training."""

    blend: Blend
    predicted: np.ndarray  # out of fold, so by one member for each row
    second: np.ndarray  # the probes' predictions by another member
    error: float  # the loss to expect of the members' mean
    linear: LinearFit
    trees: TreeFit
    networks: Members | None


class Training:
    """Trains linear members and a few trees as scouts, then networks, and then all the trees."""

    def __init__(
        self,
        inputs: Inputs,
        n_levels: np.ndarray,
        labels: Labels,
        folds: Folds,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self._inputs, self._n_levels, self._settings, self._rng = inputs, n_levels, settings, rng
        self.labels, self.folds = labels, folds
        self._linear = LinearMembers(inputs, n_levels, folds)
        self.trees = TreeMembers(inputs.numbers, folds, rng)
        self.n_checks = sum(settings.cycles) + 2  # at most

    def run(self) -> Iterator[Check]:
        """Train, and give the best ensemble so far after each stretch."""
        self._drop_absurd_labels()
        if self.labels.corrected and len(self.labels.y) < self._settings.small_rows:
            self._drop_typos()
        first = self._scout()
        yield (best := self._reconsidered(first))
        if abs(best.error - first.error) > self._settings.scout_again * first.error:
            best = self._reconsidered(self._scout())
        for best in self._train_networks(best):  # noqa: B020
            yield best
        trees = self._grow(best.linear, self._settings.trees, best.trees.gains)
        trees = min(best.trees, trees, key=lambda fit: self._trial(fit.members).error(ALONE))
        yield self._check(best.linear, trees, best.networks)

    def _drop_absurd_labels(self) -> None:
        """Start without the labels that are absurdly far out, unless other rows predict that."""
        labels = self.labels
        y, tame, weight = labels.y, labels.plausible, labels.given_weight
        if labels.corrected and (y != tame).any():
            link, middle = Link.identity(tame, weight), np.median(y)
            targets = Targets.of(link, tame, weight, np.full(len(y), NO_KNEE))
            summaries = self._linear.fit(targets, self._settings.n_sweeps).summaries
            trees = self.trees.fit(
                summaries, targets, self._settings.scouts, lambda s: weight @ (s - targets.y) ** 2
            )
            reached = (link(trees.members.oof) - middle) * np.sign(y - middle)
            labels.trust(
                (y == tame) | (reached > self._settings.trust.reached * abs(tame - middle))
            )

    def _drop_typos(self) -> None:
        """Judge the labels by a fit of the median, which no single label can spoil."""
        labels = self.labels
        link = Link(False, float(np.median(labels.y)), labels.spread, 0.0)
        targets = Targets.of(
            link, labels.y, labels.weight, np.full(len(labels.y), 0.05 * labels.spread)
        )
        members = self._linear.fit(targets, 3 * self._settings.n_sweeps).members
        labels.trust(labels.trusted & (labels.judge(link(members.oof)).trust > 0.5))

    def _scout(self) -> Check:
        """Choose the link by the linear members' error, and add a few trees."""
        labels, power = self.labels, self.labels.loss.power
        y, weight = labels.y[labels.trusted], labels.weight[labels.trusted]
        if power and not y.any():
            y, weight = labels.y, labels.given_weight
        elif not labels.corrected and not labels.loss.predicts_mean:
            y = labels.plausible
        links = [] if power else [Link.identity(y, weight)]
        if power or (y.min() >= 0 and len(np.unique(y)) > 2):
            links.append(Link.logarithmic(y, weight, power or self._settings.log_power))
        trials = []
        for link in links:
            # An exponential is held to about the largest label, rounded up so as not to quote it.
            top = float(2 ** (np.ceil(8 * np.log2(y.max()) + 0.01) / 8)) if link.log else np.inf
            frame: Blend = {
                "link": link._asdict(),
                "limits": (0.0 if y.min() >= 0 else -np.inf, top),
            }
            linear = self._linear.fit(labels.targets(link), self._settings.n_sweeps)
            error = labels.weight @ abs(labels_of(frame, linear.members.oof) - labels.y)
            trials.append((error, link, frame, linear))
        _, self._link, self._frame, linear = min(trials, key=lambda trial: trial[0])
        return self._check(linear, self._grow(linear, self._settings.scouts), None)

    def _train_networks(self, best: Check) -> Iterator[Check]:
        """Run ever longer cycles of the learning rate, as long as each gains on the one before."""
        settings, labels, linear, scouts = self._settings, self.labels, best.linear, best.trees
        networks = NetworkMembers(
            self._inputs, self._n_levels, scouts.gains, self.folds, settings.networks, self._rng
        )
        steps, before = -(-settings.networks.n_steps // sum(settings.cycles)), linear.members
        for n_checks in settings.cycles:
            stretches = np.split(networks.cycle(n_checks * steps), n_checks)
            unexplained = labels.unexplained(best.predicted)
            restraint = float(np.interp(unexplained, settings.restraint, (0, 1)))
            restraint *= min(1, settings.restraint_rows / len(labels.y)) ** 0.5
            for rates in stretches:
                members = networks.train(
                    linear.summaries, labels.targets(self._link, unexplained), rates, restraint
                )
                best = _better(best, self._check(linear, scouts, members))
                if rates is stretches[-1] or labels.doubted_share > settings.watchful_share:
                    best = self._reconsidered(best)
                yield best
            if not self._gains(members, before):
                return
            before = members

    def _gains(self, now: Members, before: Members) -> bool:
        """Tell whether the loss fell, or else the absolute error, which a few rows sway less."""
        trials, enough = (self._trial(now), self._trial(before)), 1 - self._settings.min_cycle_gain
        errors = (
            [trial._replace(loss=loss).error(ALONE) for trial in trials]
            for loss in (self.labels.loss, ABSOLUTE)
        )
        return any(later < enough * earlier for later, earlier in errors)

    def _grow(
        self, linear: LinearFit, settings: TreeSettings, gains: np.ndarray | None = None
    ) -> TreeFit:
        def error(scores: np.ndarray) -> float:
            return self.labels.error(labels_of(self._frame, scores))

        return self.trees.fit(
            linear.summaries, self.labels.targets(self._link), settings, error, gains
        )

    def _reconsidered(self, check: Check) -> Check:
        """Judge the labels by a check's predictions, and blend its members for the new weights."""
        self.labels.reconsider(check.predicted)
        return self._check(check.linear, check.trees, check.networks)

    def _check(self, linear: LinearFit, trees: TreeFit, networks: Members | None) -> Check:
        """Blend the members by their out-of-fold predictions."""
        kinds = {"linear": linear.members, "trees": trees.members}
        kinds |= {"networks": networks} if networks else {}
        trial = self._trial(*kinds.values())
        shares = trial.best_shares()
        used = {kind: float(share) for kind, share in zip(kinds, shares, strict=True) if share}
        factor, shift = self.total_kept(shares @ trial.predicted)
        blend = self._frame | {kind: kinds[kind].state for kind in ("linear", *used)}
        blend |= {"shares": used, "correction": (factor, shift), "edges": self.trees.edges}
        predicted, second = (factor * shares @ rows + shift for rows in trial[:2])
        error = self.labels.error(predicted) * float(trial.gain(shares))
        return Check(blend, predicted, second, error, linear, trees, networks)

    def _trial(self, *kinds: Members) -> Trial:
        first = labels_of(self._frame, np.array([members.oof for members in kinds]))
        second = labels_of(self._frame, np.array([members.second for members in kinds]))
        labels = self.labels
        return Trial(first, second, self.folds.probes, labels.y, labels.weight, labels.loss)

    def total_kept(self, predicted: np.ndarray) -> tuple[float, float]:
        """Return the factor and the shift that give the predictions the trusted labels' total."""
        if not self.labels.loss.predicts_mean:
            return 1.0, 0.0
        wanted, found = np.average([self.labels.y, predicted], axis=1, weights=self.labels.weight)
        ways = []
        if self._frame["limits"][0] == 0 and min(wanted, found) > 0:
            ways.append((float(wanted / found), 0.0))
        if not ways or wanted > found:  # or a prediction might fall below 0
            ways.append((1.0, float(wanted - found)))
        return min(ways, key=lambda way: self.labels.error(way[0] * predicted + way[1]))


def _better(first: Check, second: Check) -> Check:
    return second if second.error < first.error else first
