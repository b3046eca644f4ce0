"""The search: an archive of the best formulas of each size, and their offspring."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from random import Random
from typing import Any, NamedTuple

import numpy as np

from ._expression import Measures, Sum, Term, measure, simplify
from ._features import Columns, Pool
from ._growth import grown
from ._moves import changed, tidied
from ._probes import Probes
from ._tape import record, with_fitted
from ._task import Task

ThreadMap = Callable[..., Iterator[Any]]


class Candidate(NamedTuple):
    """A formula with fitted constants; candidates sort by their score."""

    score: float  # the deviance plus the cost; lower is better
    loss: float
    size: int
    shape: int
    formula: Sum


class Search:
    """Holds the archive, which never loses its best formula of any size."""

    def __init__(
        self, task: Task, columns: Columns, allowed: Callable[[Sum], bool], seed: int
    ) -> None:
        self.task, self.columns, self.allowed, self.tuning = task, columns, allowed, task.tuning
        self.rng, self.pool = Random(seed), Pool(task, columns)
        self.tried: set[int] = set()
        self.probes, constant = Probes(task, columns.X, seed), (Term(task.middle),)
        tape = record(constant)
        loss, _ = task.fit(tape)
        self._archive = {1: [self.candidate(with_fitted(constant, tape), measure(constant), loss)]}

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
    def ranked(self) -> list[Candidate]:
        """All formulas of the archive, the best first."""
        return sorted(candidate for kept in self._archive.values() for candidate in kept)

    @property
    def best(self) -> Candidate:
        """The formula with the best trade of loss against size."""
        return min(kept[0] for kept in self._archive.values())

    @property
    def is_exact(self) -> bool:
        """Whether the best formula fits to round-off."""
        return self.best.loss <= self.task.floor

    def step(self, max_size: int, map_threads: ThreadMap = map) -> None:
        """Run one generation; each family has its own seed, so threads change nothing."""
        if not self.columns.varying:
            return
        best, front = self.best, self.front
        formulas = [candidate.formula for candidate in front]
        self.pool.refresh(self.rng, formulas, self.task.residuals(best.formula))
        max_size = min(max_size, best.size + self.tuning.slack)
        goals = self._goals(max_size)
        families = [
            _Family(self, parent, goals, Random(self.rng.getrandbits(32)))
            for parent in self._parents(max_size, front)
        ]
        for family in list(map_threads(_Family.raise_children, families)):
            self._take_in(family)

    def open(self, max_size: int) -> None:
        """Try a power law times one bend after another, which small steps seldom lead to."""
        tuning, constant = self.tuning, self._archive[1][0].formula
        if self.columns.varying:
            proposals = changed(constant, tuning.opening_moves, self.columns, self.rng)
            self.adopt(islice(proposals, tuning.openings), max_size)

    def adopt(self, formulas: Iterable[Sum], max_size: int, clips_roots: bool = False) -> None:
        """Fit formulas that were found elsewhere, and keep those that are good enough.

        No bound proves that a distance has a root where it touches 0; `clips_roots` allows it.
        """
        family = _Family(self, self.best, self._goals(max_size), self.rng)
        for formula in formulas:
            family.attempt(formula, self.tuning.slack, clips_roots)
        self._take_in(family)

    def cost(self, measures: Measures) -> float:
        """Return the cost of describing a formula."""
        tuning = self.tuning
        return (
            tuning.node_cost * measures.size
            + tuning.constant_cost * math.log(self.task.n_rows) * measures.constants
            + tuning.column_cost * math.log(len(self.columns.varying) or 1) * measures.columns
            + tuning.function_cost * measures.functions
        )

    def candidate(self, formula: Sum, measures: Measures, loss: float) -> Candidate:
        """Score a fitted formula."""
        score = self.task.deviance(loss, measures.constants) + self.cost(measures)
        return Candidate(score, loss, measures.size, measures.shape, formula)

    def _goals(self, max_size: int) -> list[float]:
        """Return the score that a new formula of each size must beat to be kept."""
        goals, bound, tuning = [], np.inf, self.tuning
        # On few rows, a step towards a better formula can cost more than a worse loss does.
        near = max(self.task.deviance(tuning.near, 0) - self.task.deviance(1, 0), tuning.near_score)
        for size in range(max_size + 1):
            kept = self._archive.get(size, [])
            goals.append(min(bound, kept[-1].score if len(kept) == tuning.kept else np.inf))
            bound = min(bound, near + kept[0].score) if kept else bound
        return goals

    def _parents(self, max_size: int, front: list[Candidate]) -> Iterator[Candidate]:
        """Draw from the best formulas, the best small ones, all small ones and the front."""
        tuning, rng = self.tuning, self.rng
        ranked = [c for c in self.ranked if c.size <= max_size]
        small = [c for c in ranked if c.size <= tuning.small]
        front = [c for c in front if c.size <= max_size]
        sources = [(ranked, True), (small, True), (small, False), (front, False)]
        for group, by_rank in rng.choices(sources, tuning.parent_shares, k=tuning.parents):
            rank = min(len(group) - 1, int(rng.expovariate(1 / tuning.mean_rank)))
            yield group[rank] if by_rank else rng.choice(group)

    def _take_in(self, family: "_Family") -> None:
        self.tried |= family.tried
        for child in family.children:
            by_shape: dict[int, Candidate] = {}
            for candidate in sorted([*self._archive.get(child.size, []), child]):
                by_shape.setdefault(candidate.shape, candidate)
            self._archive[child.size] = list(by_shape.values())[: self.tuning.kept]


class _Family:
    """One parent's offspring in one generation; it only reads the search."""

    def __init__(self, search: Search, parent: Candidate, goals: list[float], rng: Random) -> None:
        self._search, self._parent, self._goals, self._rng = search, parent, goals, rng
        self._max_size = len(goals) - 1
        self.children: list[Candidate] = []
        self.tried: set[int] = set()

    def raise_children(self) -> "_Family":
        search, parent, tuning = self._search, self._parent, self._search.tuning
        formula, room = simplify(parent.formula), self._max_size - parent.size
        self.tried.add(record(formula).fingerprint())
        if room > 1:
            larger = grown(formula, parent.loss, search.task, search.pool, room + 2, self._rng)
            self._try_until(tuning.grown, larger, tuning.growth_slack)
        others = changed(formula, tuning.moves, search.columns, self._rng)
        self._try_until(tuning.changed, others, tuning.slack)
        return self

    def _try_until(self, count: int, proposals: Iterator[Sum], slack: int) -> None:
        for proposal in islice(proposals, self._search.tuning.tries * count):
            count -= self.attempt(proposal, slack)
            if not count:
                break

    def attempt(self, formula: Sum, slack: int, clips_roots: bool = False) -> bool:
        """Fit a proposal and then its tidied form; return whether it was worth a fit."""
        search, tuning = self._search, self._search.tuning
        try:
            formula = simplify(formula)
        except (ArithmeticError, ValueError):
            return False
        measures = measure(formula)
        if measures.size > self._max_size + slack or not search.allowed(formula):
            return False
        tape = record(formula)
        key = tape.fingerprint()
        if key in self.tried or key in search.tried:
            return False
        self.tried.add(key)
        score_goal = self._goals[min(measures.size, self._max_size)]
        goal = search.task.loss_at(score_goal - search.cost(measures), measures.constants)
        if slack:  # one that beats its parent may be kept once it is tidied
            goal = max(goal, tuning.beats_parent * self._parent.loss)
        loss, effects = search.task.fit(tape, goal, clips_roots)
        if loss < goal:
            formula = with_fitted(formula, tape)
            child = search.candidate(formula, measures, loss)
            if (
                child.size <= self._max_size
                and child.score < score_goal
                and measures.constants < search.task.n_rows  # or it would fit any labels
                and search.probes.find_calm(tape, child.size, loss)
            ):
                self.children.append(child)
            limit, reach = (
                self._rng.choice(tuning.tidy_limits),
                self._rng.choice(tuning.tidy_reaches),
            )
            tidy = tidied(formula, iter(effects.tolist()), limit, reach)
            if tidy != formula:
                self.attempt(tidy, 0, clips_roots)
        return True
