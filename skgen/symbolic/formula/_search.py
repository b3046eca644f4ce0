"""The search: an archive of the best formulas of each size, and their offspring."""

import math
from collections.abc import Callable, Iterator
from itertools import islice, repeat
from random import Random
from typing import Any, NamedTuple

import numpy as np

from .._machine import Y_TRUE
from ._expression import Measures, Sum, Term, measure, simplify
from ._features import Columns, Pool
from ._growth import grown
from ._moves import changed, tidied
from ._probes import Probes
from ._task import Task

PARENTS = 12  # of a generation
GROWN = 4  # children of each parent, from score tests
CHANGED = 6  # and from random moves
TRIES = 4  # for each child, as a proposal may be old or too large
KEPT = 3  # formulas of each size
NEAR = 1.5  # a formula is kept only within this factor of the smaller ones' loss
SMALL = 24  # nodes; laws are this small, so such formulas get a fixed share of the effort
SLACK = 16  # nodes by which the search looks beyond its best formula, or beyond the limit

# What each part of a formula must save in deviance.
NODE_COST = 1.0
CONSTANT_COST = 1.2  # times the logarithm of the rows
COLUMN_COST = 1.5  # times the logarithm of the columns
FUNCTION_COST = 5.0


class Candidate(NamedTuple):
    """A formula with fitted constants; candidates sort by their score."""

    score: float  # the deviance plus the cost; lower is better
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
        self.task, self.columns, self.allowed = task, columns, allowed
        self._rng, self.pool = Random(seed), Pool(task, columns)
        self.tried: set[int] = set()
        self.probes, y = Probes(task, columns.X, seed), task.table.terms[Y_TRUE]
        loss, constant, _ = task.fit((Term(float(np.median(y))),))
        self._archive = {1: [self.candidate(constant, measure(constant), loss)]}

    @property
    def front(self) -> list[Candidate]:
        """The best formula of each size, if it has a lower loss than every smaller one."""
        front: list[Candidate] = []
        for size in sorted(self._archive):
            leader = self._archive[size][0]
            if not front or front[-1].loss > max(leader.loss * (1 + 1e-9), self.task.floor):
                front.append(leader)
        return front

    @property
    def best(self) -> Candidate:
        """The formula with the best trade of loss against size."""
        return min(kept[0] for kept in self._archive.values())

    @property
    def is_exact(self) -> bool:
        """Whether some formula fits to round-off."""
        return self.best.loss <= self.task.floor

    def step(self, max_size: int, map_threads: Callable[..., Iterator[Any]]) -> None:
        """Run one generation; each family has its own seed, so threads change nothing."""
        if not self.columns.varying:
            return
        self.pool.refresh(self._rng, [candidate.formula for candidate in self.front])
        max_size = min(max_size, self.best.size + SLACK)
        goals = self._goals(max_size)
        families = [
            _Family(self, parent, goals, Random(self._rng.getrandbits(32)))
            for parent in self._parents(max_size)
        ]
        for family in list(map_threads(_Family.raise_children, families)):
            self.tried |= family.tried
            for child in family.children:
                self._keep(child)

    def cost(self, measures: Measures) -> float:
        """Return the cost of describing a formula."""
        return (
            NODE_COST * measures.size
            + CONSTANT_COST * math.log(self.task.n_rows) * measures.constants
            + COLUMN_COST * math.log(len(self.columns.varying) or 1) * measures.columns
            + FUNCTION_COST * measures.functions
        )

    def candidate(self, formula: Sum, measures: Measures, loss: float) -> Candidate:
        """Score a fitted formula."""
        cost = self.cost(measures)
        score = self.task.deviance(loss) + cost
        return Candidate(score, loss, cost, measures.size, measures.shape, formula)

    def _goals(self, max_size: int) -> list[float]:
        """Return the score that a new formula of each size must beat to be kept."""
        goals, bound = [], np.inf
        near = self.task.deviance(NEAR) - self.task.deviance(1)
        for size in range(max_size + 1):
            kept = self._archive.get(size, [])
            goals.append(min(bound, kept[-1].score if len(kept) == KEPT else np.inf))
            bound = min(bound, near + kept[0].score) if kept else bound
        return goals

    def _parents(self, max_size: int) -> Iterator[Candidate]:
        """Draw from the best formulas, the best small ones, all small ones and the front."""
        ranked = sorted(c for size, kept in self._archive.items() if size <= max_size for c in kept)
        small = [c for c in ranked if c.size <= SMALL]
        front = [c for c in self.front if c.size <= max_size]
        sources = [(ranked, True), (small, True), (small, False), (front, False)]
        for group, by_rank in self._rng.choices(sources, (0.4, 0.16, 0.24, 0.2), k=PARENTS):
            rank = min(len(group) - 1, int(self._rng.expovariate(1 / 5)))
            yield group[rank] if by_rank else self._rng.choice(group)

    def _keep(self, child: Candidate) -> None:
        by_shape: dict[int, Candidate] = {}
        for candidate in sorted([*self._archive.get(child.size, []), child]):
            by_shape.setdefault(candidate.shape, candidate)
        self._archive[child.size] = list(by_shape.values())[:KEPT]


class _Family:
    """One parent's offspring in one generation; it only reads the search."""

    def __init__(self, search: Search, parent: Candidate, goals: list[float], rng: Random) -> None:
        self._search, self._parent, self._goals, self._rng = search, parent, goals, rng
        self._max_size = len(goals) - 1
        self.children: list[Candidate] = []
        self.tried = {hash(parent.formula)}

    def raise_children(self) -> "_Family":
        search, parent = self._search, self._parent
        room = self._max_size - parent.size
        if room > 1:
            larger = grown(
                parent.formula, parent.loss, search.task, search.pool, room + 2, self._rng
            )
            self._try_until(GROWN, larger, slack=4)
        others = map(changed, repeat(parent.formula), repeat(search.columns), repeat(self._rng))
        self._try_until(CHANGED, others, slack=SLACK)
        return self

    def _try_until(self, count: int, proposals: Iterator[Sum], slack: int) -> None:
        for proposal in islice(proposals, TRIES * count):
            count -= self._attempt(proposal, slack)
            if not count:
                break

    def _attempt(self, formula: Sum, slack: int) -> bool:
        """Fit a proposal and then its tidied form; return whether it was worth a fit."""
        search = self._search
        try:
            formula = simplify(formula)
        except (ArithmeticError, ValueError):
            return False
        key = hash(formula)
        if key in self.tried or key in search.tried:
            return False
        self.tried.add(key)
        measures = measure(formula)
        if measures.size > self._max_size + slack or not search.allowed(formula):
            return False
        score_goal = self._goals[min(measures.size, self._max_size)]
        goal = search.task.loss_at(score_goal - search.cost(measures))
        if slack:  # one that beats its parent may be kept once it is tidied
            goal = max(goal, 0.98 * self._parent.loss)
        loss, formula, effects = search.task.fit(formula, goal)
        if loss < goal:
            child = search.candidate(formula, measures, loss)
            if (
                child.size <= self._max_size
                and child.score < score_goal
                and search.probes.find_calm(formula, loss)
            ):
                self.children.append(child)
            limit, reach = self._rng.choice((0.05, 0.2, 1.0)), self._rng.choice((0.03, 0.1, 0.25))
            tidy = tidied(formula, iter(effects), limit, reach)
            if tidy != formula:
                self._attempt(tidy, 0)
        return True
