"""The score by which one formula of the front is picked."""

import math
from collections import Counter

import numpy as np

from ..._core.validation import Rows
from ._expression import COLUMN, GROUP, SIMPLE_POWERS, Measures, Sum, all_factors, measure
from ._search import Candidate, Search
from ._tape import record, run_tape


def noise_width(errors: np.ndarray, weight: np.ndarray, round_off: float) -> float:
    """Return e to the errors' entropy, as normal or as Laplace noise, whichever fits better."""
    size, share = np.maximum(abs(errors), round_off), weight / weight.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        normal = math.sqrt(math.tau * math.e * np.sum(share * size**2))
        width = min(normal, 2 * math.e * float(np.sum(share * size)))
    return math.inf if math.isnan(width) else width


def wild_noise_width(
    errors: np.ndarray, weight: np.ndarray, round_off: float, core: float
) -> float:
    """Return the same for Cauchy noise whose scale is the share `core` of the mean error."""
    scale = core * max(float(np.average(abs(errors), weights=weight)), round_off)
    return math.pi * scale * math.exp(np.average(np.log1p((errors / scale) ** 2), weights=weight))


class Judge:
    """Weighs a formula's errors, on the search's rows and on held-out ones, against its cost.

    It uses the plain errors: on dense rows, the corrected loss rewards wiggles that follow the
    noise in the centroids.
    """

    def __init__(self, search: Search, held_out: Rows) -> None:
        self._search, self._task, self._tuning = search, search.task, search.tuning
        self._held_out, self._held_out_columns = held_out, np.ascontiguousarray(held_out.X.T)
        self._floor = self._task.round_off
        labels, tuning = self._task.objective, search.tuning
        self._spread = noise_width(labels.y_true - self._task.middle, labels.weight, self._floor)
        # Where errors grow with the labels, a few constants could absorb all of the large ones.
        # Held-out rows would expose that; without them, each formula gets its best noise model.
        self._noise_scales = [np.ones(len(labels.y_true))]
        if not len(held_out.y) and abs(np.sign(labels.y_true).mean()) == 1:
            logs = np.log(abs(labels.y_true))
            logs -= np.average(logs, weights=labels.weight)
            self._noise_scales += [np.exp(power * logs) for power in tuning.noise_powers]
        # The more columns, the more the search has fitted its own rows' noise.
        self._votes = min(tuning.held_out_votes, 1 + math.log2(len(search.columns.varying) or 1))
        n_seen, n_held_out = self._task.n_rows, len(held_out.y)
        mean_votes = (n_seen + self._votes * n_held_out) / (n_seen + n_held_out)
        caution = tuning.pick_caution[n_held_out > 0] * mean_votes
        self._caution = caution * self._unevenness(search.best)

    def finalists(self) -> list[Candidate]:
        """Return the front, and the formulas that come close to its best."""
        front = self._search.front

        def rough_score(candidate: Candidate) -> float:
            return self.score(candidate, measure(candidate.formula))

        # A formula may lose nodes when it is finished, so somewhat larger ones have a chance.
        largest = min(
            min(front, key=rough_score).size + self._tuning.growth_slack, 2 * self._tuning.small
        )
        others = [c for c in self._search.ranked if c.size <= largest and c not in front]
        return (
            front
            + sorted(others[: 4 * self._tuning.rivals], key=rough_score)[: self._tuning.rivals]
        )

    def errors(self, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
        """Return a formula's residuals on the search's rows, and on the held-out ones."""
        predicted = run_tape(record(candidate.formula), self._held_out_columns)
        return self._task.residuals(candidate.formula), self._held_out.y - predicted

    def score(self, candidate: Candidate, measures: Measures) -> float:
        """Return -2 log-likelihood plus the cost of a formula that has these measures."""
        seen, held_out = self.errors(candidate)
        # Each constant can put the curve through one row, so only the other rows are evidence.
        free = max(1, len(seen) - measures.constants)
        weight = self._task.objective.weight
        noise = min(noise_width(seen / scale, weight, self._floor) for scale in self._noise_scales)
        if not len(held_out):  # one wild label must not pay for a term of its own
            noise = min(noise, wild_noise_width(seen, weight, self._floor, self._tuning.wild_core))
        score = 2 * free * math.log(noise * math.sqrt(len(seen) / free) / self._spread)
        if len(held_out):
            noise = noise_width(held_out, self._held_out.weight, self._floor)
            score += 2 * self._votes * len(held_out) * math.log(noise / self._spread)
        return score + self._caution * self._search.cost(measures) + self._oddity(candidate.formula)

    def _oddity(self, formula: Sum) -> float:
        """Return how much less likely a formula is than others of its size, as a cost.

        Few rows cannot tell ``2*x + 1`` from ``2*x + sqrt(x)``, nor two decays from the sine of
        one, but the first of each pair is far more often true.
        """
        tuning = self._tuning
        cost = -tuning.intercept_bonus * (not formula[0].factors)
        terms = [measure((term,)) for term in formula]
        for like, count in Counter(terms).items():  # a term's form is paid for once
            cost -= (count - 1) * self._search.cost(like._replace(constants=0))
        for kind, argument, power in all_factors(formula):
            if kind not in (COLUMN, GROUP):
                cost += tuning.nesting_cost * measure(argument).functions
            if power in SIMPLE_POWERS:
                cost += tuning.power_cost * ((power != 1) + (power not in (1, -1, 2)))
            else:  # 1.4998 is a round power that follows the noise
                is_odd = any(abs(power - simple) < tuning.nearly_round for simple in SIMPLE_POWERS)
                cost += tuning.nearly_round_cost if is_odd else tuning.power_cost
        return cost

    def _unevenness(self, candidate: Candidate) -> float:
        """Return how much the noise gathers in a few rows, where chance gains are then larger.

        It is 1 for the same noise at every level of the prediction.
        """
        residuals, level_rows = self._task.residuals(candidate.formula), self._tuning.level_rows
        error = abs(residuals)[np.argsort(self._task.objective.y_true - residuals)] + self._floor
        n_levels = int(np.clip(len(error) // level_rows, 1, level_rows))
        noise = np.array([np.median(part) for part in np.array_split(error, n_levels)])
        return float(np.mean(noise**2) / np.mean(noise) ** 2)
