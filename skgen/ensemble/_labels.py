"""The training labels, and how much each of them counts as the fit goes on."""

import numpy as np

from ._loss import Link, Loss, Targets
from ._settings import Settings
from ._trust import Judge, plausible_range

NO_KNEE = np.inf


class Labels:
    """Labels in their standard deviations, but not centred.

    Without `neighbors` there is no correction: they are judged, but keep their given weights.

    Attributes
    ----------
    weight : ndarray
        Each row's weight as it is now.
    """

    def __init__(
        self,
        y: np.ndarray,
        weight: np.ndarray,
        neighbors: np.ndarray | None,
        loss: Loss,
        settings: Settings,
    ) -> None:
        self.y, self.given_weight, self.weight, self.loss = y, weight, weight, loss
        self.judge, self.corrected = (
            Judge(y, weight, neighbors, settings.trust),
            neighbors is not None,
        )
        self.plausible = np.clip(y, *plausible_range(y, settings.trust))
        self._settings, self._min_scale = settings, settings.min_scale[0]
        self._scale: np.ndarray | None = None

    @property
    def trusted(self) -> np.ndarray:
        """Which rows have at least half of their given weight."""
        return self.weight >= 0.5 * self.given_weight

    @property
    def doubted_share(self) -> float:
        """The share of the given weight that is lost."""
        return 1 - self.weight.sum() / self.given_weight.sum()

    def trust(self, trust: np.ndarray) -> None:
        """Weigh the labels by the probabilities that they are right."""
        # A very low one gives 0, as even a small weight would let a label of 999999 dominate.
        kept = np.interp(trust, self._settings.trust_ramp, (0, 1))
        if self.corrected and kept.max() >= 0.5:
            self.weight = self.given_weight * kept

    def reconsider(self, predicted: np.ndarray) -> None:
        """Judge the labels by out-of-fold predictions."""
        # Until the members have learned the table, a large residual says little about its label.
        trust, scale = self.judge(predicted, self._min_scale)
        self._min_scale *= self._settings.min_scale[1]
        self._scale = np.maximum(scale, self._settings.trust.table_share * scale.mean() + 1e-4)
        self.trust(trust)

    def error(self, predicted: np.ndarray) -> float:
        """Return the mean loss at the present weights."""
        return float(self.weight @ self.loss(self.y, predicted) / self.weight.sum())

    def targets(self, link: Link) -> Targets:
        """Return what the members should train on now."""
        if self.loss.name != "absolute_error":
            knee = np.full(len(self.y), 1.0 if self.loss.name == "huber" else NO_KNEE)
            return Targets.of(link, self.y, self.weight, knee)
        # Within the noise, a mean is more exact than a median. At first the knee is wide: where
        # most labels are equal, the plain loss would never leave that value.
        knee = np.full(len(self.y), self._settings.first_knee)
        knee = knee if self._scale is None else self._settings.knee * self._scale
        return Targets.of(link, self.y, self.weight / knee, knee)

    def restraint(self, predicted: np.ndarray) -> float:
        """Say from 0 to 1 how hard to regularize: as there is noise, and less on more rows."""
        y, settings = self.y, self._settings
        error, spread = (self.weight @ abs(y - p) for p in (predicted, np.median(y)))
        noisiness = np.interp(error / (spread + 1e-30), settings.unexplained, (0, 1))
        return float(noisiness * min(1, settings.restraint_rows / len(y)) ** 0.5)
