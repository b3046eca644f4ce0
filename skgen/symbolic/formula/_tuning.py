"""Every tuned number of the formula search."""

from collections.abc import Mapping
from typing import NamedTuple


class Tuning(NamedTuple):
    """The search's tuned numbers; for an ablation, pass ``Tuning(name=...)`` to `find_formulas`.

    They were set by hand, a few at a time, and are not an optimum. The evidence was the test error
    on the benchmarks' tuning tables, and the laws recovered among the tuning half of the textbook
    and few-row laws, the Feynman equations and 14 of NIST's regressions. The shares of moves and
    features are guesses that were kept because they worked.
    """

    # The course of a search.
    first_size: int = 16  # small formulas get the search's full attention at first
    full_size_at: float = 0.6  # of the budget
    progress: float = 5.0  # the least gain in score that counts as one
    patience: int = 30  # generations without progress that end the search,
    patience_share: float = 0.3  # or this share of all generations, if that is more
    patience_when_exact: int = 10  # and small

    # The archive and its offspring.
    parents: int = 12  # of a generation
    # How often a parent is one of the best, of the best small ones, any small one, on the front.
    parent_shares: tuple[float, ...] = (0.4, 0.16, 0.24, 0.2)
    mean_rank: float = 5.0  # of a parent that is drawn from the best
    grown: int = 4  # children of each parent, from score tests
    changed: int = 6  # and from random moves
    tries: int = 4  # for each child, as a proposal may be old or too large
    kept: int = 3  # formulas of each size
    near: float = 1.5  # a formula is kept only within this factor of the smaller ones' loss
    near_score: float = 30.0  # or within this much of their score
    small: int = 24  # nodes; laws are this small, so such formulas get a fixed share of the effort
    slack: int = 16  # nodes by which the search looks beyond its best formula, or beyond the limit
    growth_slack: int = 4  # the same for a grown child
    beats_parent: float = 0.98  # a child with this share of its parent's loss is tidied
    tidy_limits: tuple[float, ...] = (0.05, 0.2, 1.0)  # residuals that a dropped part may be worth
    tidy_reaches: tuple[float, ...] = (0.03, 0.1, 0.25)  # the distance to a round power

    # What each part of a formula must save in deviance.
    node_cost: float = 1.0
    constant_cost: float = 0.8  # times the logarithm of the rows
    column_cost: float = 1.5  # times the logarithm of the columns
    function_cost: float = 5.0

    # The fitting of constants.
    smoothing: float = 0.5  # the width of the absolute error's rounded kink, in typical residuals
    steps: int = 12
    tolerance: float = 1e-3
    hope: float = 4.0  # a fit goes on while this many steps like its last one would reach the goal
    few_rows: int = 300  # up to here arithmetic is cheap beside Python, so a fit tries harder,
    few_rows_effort: int = 2  # with this many times the steps and the hope
    cells: int = 400  # into which the box may be cut to prove that a formula has no pole,
    cells_up_to: int = 48  # if it has at most this many instructions
    polish_smoothings: tuple[float, ...] = (0.3, 0.03, 3e-3, 1e-4, 1e-6)
    polish_tolerance: float = 1e-6
    polish_steps: int = 20  # for each smoothing,
    polish_work: int = 100_000  # or fewer, to keep steps times rows below this

    # The pool of features, and the score tests.
    random_features: int = 160
    new_features: int = 48  # in each generation
    guided_cycles: int = 2  # in each generation: in a column, and then in products
    guided_peaks: int = 2  # in each generation, where the best formula's residuals are large
    max_columns: int = 96  # of a wider table, each generation screens a sample
    piece_share: float = 0.35  # of the new features, taken from good formulas
    product_share: float = 0.15  # of them, multiplied by a monomial
    piece_factor_share: float = 0.7  # of a term's factors, in a part of it
    exact_budget: int = 3000  # pairs that get the exact test, times the constants to allow for
    grow_inside: bool = True  # or else only by adding a term to the outermost sum
    plain_boost: float = 3.0  # plain features overlap the formula most, which hides their gain
    families: Mapping[str, float] = {
        "monomial": 22,
        "log of a monomial": 3,
        "exp of a monomial": 5,
        "angle": 9,
        "angle between columns": 3,
        "difference": 4,
        "fast wave": 12,
        "slow wave": 6,
        "step": 9,
        "arc": 1,
        "growth": 6,
        "bump": 5,
        "peak": 3,
        "saturation": 12,
    }
    # The range of the logarithm of a feature's slope, with the column in standard deviations.
    steepness: Mapping[str, tuple[float, float]] = {
        "fast wave": (0, 3.5),
        "slow wave": (0, 1),
        "step": (0, 2),
        "arc": (0, 2.5),
        "growth": (-1.7, 2.3),
        "bump": (0, 1.5),
        "peak": (-0.5, 2.5),
        "saturation": (-1, 3),
    }
    pieces: Mapping[str, float] = {"sum": 1, "part": 2, "function of a part": 1.5, "term": 3}
    neutral_factors: Mapping[str, float] = {"times": 0.4, "over": 0.2, "root": 0.15, "exp": 0.25}
    log_as_power_share: float = 0.9  # of the logarithms that multiply a term

    # Random moves, by the names of their functions.
    moves: Mapping[str, float] = {
        "drop_term": 4,
        "drop_factor": 2,
        "round_power": 2,
        "free_power": 0.3,
        "free_all_powers": 0.7,
        "swap": 2,
        "wrap_with_constant": 0.9,
        "wrap_with_monomial": 0.75,
        "wrap_in_log": 0.3,
        "wrap_in_rise": 0.3,
        "wrap_in_function": 0.75,
        "bend_factor": 1,
        "raise_sum": 0.35,
        "make_norm": 0.25,
        "bend_sum": 0.4,
        "add_power_law": 0.7,
        "times_decay": 0.3,
        "times_rise": 0.2,
        "times_group": 0.8,
        "expand": 1,
        "gather": 2,
        "shift_factor": 2,
        "complete_square": 1,
        "split_term": 0.7,
    }
    opening_moves: Mapping[str, float] = {"times_decay": 1, "times_rise": 3, "times_group": 2}
    openings: int = 60  # of these moves, before a search's first generation
    nudge: float = 0.3  # the starting weight of a new part, beside 1 for the old
    wrap_share: float = 0.3  # of a term's other factors, wrapped with the chosen one
    free_columns: int = 6  # that get a fitted power in one move

    # Detours: fresh, small searches on a simpler view of the rows.
    precise: float = 0.01  # a residual, over the labels' spread, that suggests an exact law
    detour_every: tuple[int, int] = (2, 5)  # generations: if precise or after a gain; in a stall
    promising: float = 0.15  # a residual that is worth some detours,
    law_columns: int = 12  # on a table of at most this many columns:
    detours_at: tuple[int, ...] = (12, 20, 32)  # in these generations,
    stall: int = 5  # and after this many without progress,
    law_size: int = 40  # if the best formula has at most this size
    detour_generations: tuple[int, ...] = (8, 8, 16)  # drawn; for noisy labels, the first
    detour_sizes: tuple[int, int] = (12, 30)  # the limit in its first and last generation
    detour_rows: tuple[int, int] = (200, 1000)  # of precise labels, and of noisy ones
    detour_results: int = 6  # formulas that a detour hands back
    like_terms_at: tuple[int, ...] = (
        4,
        20,
    )  # the generations of the detours to sums of like terms,
    like_terms_columns: int = 2  # on a table of at most this many columns,
    like_terms_rows: int = 15  # and at least this many rows
    log_detour_at: int = 3  # the generation of a detour to the labels' logarithm,
    log_detour_decades: float = 5.0  # if their middle four fifths span this many decades
    symmetry_tolerances: tuple[float, float] = (0.02, 0.3)  # drawn between these
    slope_error: float = 5.0  # and above this many times the residual
    outside_powers: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 1.0, -1.0)
    weight_cap: float = 0.97  # the quantile at which a detour's weights are capped

    # Made-up rows on which a formula must stay calm.
    between_rows: int = 1024
    beyond_rows: int = 256
    between_swell: float = 4.0  # ranges of the labels, around their middle
    beyond_swell: float = 100.0
    beyond_stretch: float = 4.0  # times the width of a column's outer tenth
    min_moved: float = 0.04  # the share of a row's cells that go beyond the data, on a wide table
    # A formula this short or this exact has no spare term: if it explodes, so do the data.
    short: int = 10
    nearly_exact: float = 1e-4

    # The rows, and the pick.
    held_out: float = 0.2
    min_rows_to_hold_out: int = 60
    curve_columns: int = 1  # up to here, the correction enters only the last fit of the constants
    search_rows: int = 4000
    held_out_rows: int = 10_000
    wild: float = 10.0  # standard deviations, from where on a label's weight falls
    plausible: float = 5.0  # the stretch of a box that nearly all new rows fall in
    near_one: tuple[float, ...] = (0.1, 0.02)  # the distances from which a coefficient may become 1
    unit_worth: float = 6.0  # the deviance that may be lost to make one coefficient 1
    unit_cost: float = 7.0  # what a coefficient of 1 costs in the pick, as it may be so by chance
    intercept_bonus: float = 3.5
    power_cost: float = 2.0  # for a power other than 1, and twice that if it is not -1 or 2 either
    nesting_cost: float = 8.0  # for a function inside another
    nearly_round: float = 0.01  # the distance of a fitted power from a round one,
    nearly_round_cost: float = 20.0  # and what it then costs in the pick
    noise_powers: tuple[float, ...] = (0.5, 1.0)  # of the labels, that the noise may grow with
    wild_core: float = 0.15  # the scale of heavy-tailed noise, over the mean error
    held_out_votes: float = 3.0  # at most, against one for a row that the search saw
    pick_caution: tuple[float, float] = (1.1, 1.43)  # times the cost; without held-out rows, with
    rivals: int = 8  # formulas that are off the front, and are finished for the pick too
    level_rows: int = 10  # in each level of the prediction at which the noise is measured

    def for_like_terms(self) -> "Tuning":
        """Return the tuning of a detour that only adds up decays, peaks and cycles."""
        return self._replace(
            families={"growth": 3, "peak": 3, "bump": 1, "slow wave": 1},
            moves={"drop_term": 1, "split_term": 3},
            grow_inside=False,
            piece_share=0,
            product_share=0,
            openings=0,
            parents=6,
            few_rows_effort=6,
            detour_sizes=(24, 56),
            detour_results=12,
        )
