"""The ensemble's tuned numbers.

They were chosen, a few at a time, by the test error and the time on the tuning halves of the
benchmarks' mixed and numeric tables, with clean and with wrong labels. A pair of numbers is a
ramp: its first and its second value hold at the two ends of what the comment names.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class TreeSettings:
    """How trees are boosted."""

    depth: int
    rate: float = 0.12
    round_size: int = 20  # trees between looks at the out-of-fold error
    n_rounds: int = 30  # at most
    patience: int = 2  # rounds that may each gain less than `min_gain` of the error
    min_gain: float = 0.001
    row_share: float = 0.7  # of the rows that choose a tree's splits, up to `max_rows`
    max_rows: int = 20_000
    column_share: float = 0.5  # of the columns that a level tries, up to `n_candidates`
    n_candidates: int = 6
    focus: float = 0.5  # a column is tried in proportion to its gain so far, to this power
    penalty: float = 3.0  # in rows, on each leaf's value


@dataclass(frozen=True)
class NetworkSettings:
    """The networks' shape and training. Ramps run from no restraint to full restraint."""

    width: int
    batch_size: int
    n_steps: int  # at most
    n_waved: int = 14  # the most important columns get a periodic embedding,
    max_waved_columns: int = 200  # unless there are more columns than this
    frequencies: tuple[float, float] = 0.15, 2.2  # of the slowest and the fastest wave
    min_embedded_rows: int = 8  # for a category to get a learned embedding of its own
    max_slots: int = 8  # of one column's embedding
    embedding_spread: float = 0.3  # at first, as are the next three
    slot_scale: float = 0.5
    scale_focus: float = 0.1  # a column's scale is its gain in the scouts' trees, to this power
    kernel_spread: float = 1.5
    peak_rate: float = 0.12  # the other rates are multiples of it
    warm_up: float = 0.08  # of each cycle
    scale_rate: float = 3.0
    embedding_rate: float = 0.3
    mix_rate: float = 0.3
    bias_rate: float = 0.1
    kernel_rate: tuple[float, float] = 1.5, 0.3
    weight_decay: tuple[float, float] = 0.03, 0.08
    scale_shrinkage: tuple[float, float] = 0.01, 0.25
    n_iterations: int = 3  # that orthogonalize a kernel's step


@dataclass(frozen=True)
class TrustSettings:
    """How labels are judged. Ramps run from no wrong labels of a kind to as many as fit best."""

    absurd: float = 30.0  # times the 90% quantile of the distance from the median label
    reached: float = 0.3  # of that distance, by an out-of-fold prediction, makes a label real
    # The share of the rows from which a label is common, if it is `spike` times as frequent as
    # any other, and if not.
    mode_share: tuple[float, float] = 0.01, 0.2
    spike: float = 3.0
    table_share: float = 0.15  # of the table's median residual, in each row's scale
    neighbor_say: float = 0.5  # in a row's scale
    likeness: float = 0.5  # a neighbour is off the same way if by this share of the residual
    group_share: float = 0.6  # of the nearest rows that are, in a real group
    group_prior: float = 0.1  # real groups expected among a table's suspects
    max_rows: int = 5_000  # to fit the mixture on
    min_share: float = 2e-4
    max_shares: tuple[float, float, float] = 0.35, 0.25, 0.02  # misplaced, displaced and wild
    wild_discount: float = 0.7  # rows taken off the count of wild labels
    evenness: tuple[float, float] = 0.78, 0.9  # see `Judge._evenness`
    uneven_errors: float = 3.5  # standard errors; chance must not give wrong labels their weight
    contrast: tuple[float, float] = 1.6, 2.2  # see `supported_mixture` for these three
    clarity: tuple[float, float] = 0.35, 0.47
    gain: tuple[float, float] = 2.0, 6.0  # in log-likelihood


@dataclass(frozen=True)
class Settings:
    """All settings of one fit."""

    n_members: int
    networks: NetworkSettings
    scouts: TreeSettings
    trees: TreeSettings
    spread_trees: TreeSettings
    trust: TrustSettings = TrustSettings()
    small_rows: int = 200  # in a smaller table, one label can spoil all the scouts
    n_sweeps: int = 12  # of the linear members
    log_power: float = 1.7  # Tweedie's, where the log link is chosen for another loss
    scout_again: float = 0.15  # if the first verdict changes the error by this share
    cycles: tuple[int, ...] = (1, 2, 5)  # their lengths, in checks
    min_cycle_gain: float = 0.01
    watchful_share: float = 0.03  # of doubted labels, from which they are judged at every check
    # The trust from no weight to all, with that many doubted labels and with fewer.
    trust_ramps: tuple[tuple[float, float], ...] = (0.05, 0.9), (0.03, 0.4)
    min_scale: tuple[float, float] = 0.15, 0.5  # at the first verdict, and its factor at each next
    chance_scale: float = 0.3  # over the number of rows, at the last verdict
    first_knee: float = 0.5  # the absolute error is rounded off within this, and later
    knee: float = 0.7  # within this many median residuals
    mean_knee: float = 1.2  # the same for the networks under other losses, at full firmness
    far: float = 3.0  # a prediction's distance from the median beyond this is added to that knee
    firmness: tuple[float, float] = 0.35, 0.7  # the unexplained shares from full to none
    restraint: tuple[float, float] = 0.17, 0.5  # the unexplained shares from none to full
    restraint_rows: int = 1_000  # the most rows that get full restraint


def choose_settings(n_rows: int, effort: float) -> Settings:
    """Give small tables many narrow members, and large ones fewer, wider and deeper ones."""
    sizes = [  # rows up to; members, width, batch size, the trees' depth and their most rounds
        (300, 16, 32, 64, 4, 30),
        (1_000, 14, 32, 64, 5, 30),
        (2_000, 10, 48, 128, 6, 30),
        (6_000, 8, 48, 128, 6, 30),
        (50_000, 6, 64, 256, 7, 50),
        (float("inf"), 4, 96, 512, 8, 50),
    ]
    _, n_members, width, batch_size, depth, n_rounds = next(s for s in sizes if n_rows <= s[0])
    n_steps = min(10_000, max(640, 1_100 * (n_rows / 3_000) ** 0.45))
    trees = TreeSettings(depth, n_rounds=max(1, round(effort * n_rounds)))
    quick = replace(trees, round_size=10, patience=1)
    return Settings(
        n_members,
        NetworkSettings(width, batch_size, max(1, round(effort * n_steps))),
        replace(quick, depth=depth - 1, rate=0.25, n_rounds=4),
        trees,
        replace(quick, depth=4, rate=0.1, n_rounds=10, penalty=20.0),
    )
