"""The search: an archive of the best formulas of each size, and their offspring."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ._expression import Measures, Sum, Term, measure, simplify
from ._features import RANDOM_FEATURES, Columns, Pool
from ._growth import grown
from ._moves import changed, tidied
from ._task import Task

PARENTS = 12  # of a generation
GROWN = 4  # children of each parent, from score tests
CHANGED = 6  # and from random moves
KEPT = 3  # formulas of each size
NEW_FEATURES = 48
SLACK = 16  # nodes by which a child may pass the limit before it is tidied
P = dict(
    ramp=0.6,
    start=16,
    node=1.0,
    const=1.2,
    col=1.5,
    fun=5,
    small=0.4,
    top=0.4,
    smallsize=24,
    kept=3,
    near=1.5,
    pre=1.0,
)


class Candidate(NamedTuple):
    """A formula with fitted constants; candidates sort by their score."""

    score: float  # the deviance plus the cost of describing the formula; lower is better
    loss: float
    cost: float
    size: int
    shape: int
    formula: Sum


class Search:
    """Holds the archive, which never loses its best formula of any size."""

    def __init__(
        self, task: Task, columns: Columns, allowed: Callable[[Sum], bool], seed: int
    ) -> None:
        self._task, self._columns, self._allowed = task, columns, allowed
        self._rng, self._pool = Random(seed), Pool(task, columns)
        self._archive: dict[int, list[Candidate]] = {}
        self._tried: set[int] = set()
        self._goals: list[float] = []
        loss, formula, _ = task.fit((Term(0.0),))
        measures = measure(formula)
        cost = self._cost(measures)
        self._keep(Candidate(task.deviance(loss) + cost, loss, cost, 1, measures.shape, formula))
        self._fresh = True

    def _cost(self, measures: Measures) -> float:
        return (
            P["node"] * measures.size
            + P["const"] * math.log(self._task.n_rows) * measures.constants
            + P["col"] * math.log(len(self._columns.varying) or 1) * measures.columns
            + P["fun"] * measures.functions
        )

    @property
    def front(self) -> list[Candidate]:
        """The best formula of each size, if it has a lower loss than every smaller one."""
        front: list[Candidate] = []
        for size in sorted(self._archive):
            leader = self._archive[size][0]
            if not front or front[-1].loss > max(leader.loss * (1 + 1e-9), self._task.floor):
                front.append(leader)
        return front

    @property
    def is_exact(self) -> bool:
        """Whether some formula fits to round-off."""
        return self.best.loss <= self._task.floor

    @property
    def best(self) -> Candidate:
        """The formula with the best trade of loss against size."""
        return min(kept[0] for kept in self._archive.values())

    def step(self, max_size: int, map_threads: Callable[..., Iterator[Any]]) -> None:
        """Run one generation; each family has its own seed, so threads change nothing."""
        if not self._columns.varying:
            return
        rng, front = self._rng, self.front
        count = RANDOM_FEATURES if self._fresh else NEW_FEATURES
        self._pool.refresh(rng, count, [candidate.formula for candidate in front])
        self._fresh = False
        self._max_size = max_size = min(max_size, self.best.size + SLACK)
        # To be kept, a formula must beat the last one kept of its size, and come near smaller ones.
        self._goals, bound = [], np.inf
        near = self._task.deviance(P["near"]) - self._task.deviance(1)
        for size in range(max_size + 1):
            kept = self._archive.get(size, [])
            self._goals.append(min(bound, kept[-1].score if len(kept) == P["kept"] else np.inf))
            bound = min(bound, near + kept[0].score) if kept else bound
        ranked = sorted(c for size, kept in self._archive.items() if size <= max_size for c in kept)
        small = [c for c in ranked if c.size <= P["smallsize"]]
        front = [c for c in front if c.size <= max_size]
        parents = []
        for _ in range(PARENTS):
            choice = rng.random()
            group = (
                ranked if choice < P["top"] else small if choice < P["top"] + P["small"] else front
            )
            if group is ranked or (group is small and rng.random() < 0.4):
                parents.append(group[min(len(group) - 1, int(rng.expovariate(1 / 5)))])
            else:
                parents.append(rng.choice(group))
        seeds = [rng.getrandbits(32) for _ in parents]
        for children, tried in list(map_threads(self._family, parents, seeds)):
            self._tried |= tried
            for child in children:
                self._keep(child)

    def _family(self, parent: Candidate, seed: int) -> tuple[list[Candidate], set[int]]:
        rng, children, tried, task = Random(seed), [], set[int](), self._task

        def attempt(make: Callable[[], Sum], slack: int = SLACK) -> bool:
            try:
                formula = simplify(make())
            except (ArithmeticError, ValueError):
                return False
            key = hash(formula)
            if key in tried or key in self._tried or formula == parent.formula:
                return False
            tried.add(key)
            measures = measure(formula)
            size, cost = measures.size, self._cost(measures)
            if size > self._max_size + slack or not self._allowed(formula):
                return False
            score_goal = self._goals[min(size, self._max_size)]
            goal = max(task.loss_at(score_goal - cost), parent.loss * 0.98 if slack else 0)
            loss, formula, effects = task.fit(formula, goal)
            if loss < goal:
                score = task.deviance(loss) + cost
                if size <= self._max_size and score < score_goal:
                    children.append(Candidate(score, loss, cost, size, measures.shape, formula))
                limit, reach = rng.choice((0.05, 0.2, 1.0)), rng.choice((0.03, 0.1, 0.25))
                tidy = tidied(formula, iter(effects), limit, reach)
                if tidy != formula:
                    attempt(lambda: tidy, 0)
            return True

        room = self._max_size - parent.size
        if room > 1:
            proposals = islice(
                grown(parent.formula, parent.loss, task, self._pool, room + 2, rng), 4 * GROWN
            )
            list(islice((1 for new in proposals if attempt(lambda new=new: new, 4)), GROWN))
        moves = (
            attempt(lambda: changed(parent.formula, self._columns, rng)) for _ in range(4 * CHANGED)
        )
        list(islice(filter(None, moves), CHANGED))
        return children, tried

    def _keep(self, child: Candidate) -> None:
        by_shape: dict[int, Candidate] = {}
        for candidate in sorted([*self._archive.get(child.size, []), child]):
            by_shape.setdefault(candidate.shape, candidate)
        self._archive[child.size] = list(by_shape.values())[: P["kept"]]
