"""The direction of a step: Adam (Kingma and Ba, 2015), in the units of each parameter's prior."""

from __future__ import annotations

import numpy as np

#: Adam's beta1. It is lower than usual, since there are only some tens of steps.
_MEAN_DECAY = 0.8
#: Adam's beta2, lower than usual for the same reason.
_SQUARE_DECAY = 0.9
#: A gradient below this share of the prior's own, at one standard deviation, gives a shorter step.
#: Plain Adam would take a full one, and so fit noise.
_WEAK_GRADIENT = 0.3


class Adam:
    def __init__(self, spreads: np.ndarray) -> None:
        self._spreads = spreads
        self._floor = _WEAK_GRADIENT / spreads
        self._reach = np.minimum(2 * spreads, 1)
        self._mean = np.zeros(len(spreads))
        self._square = np.zeros(len(spreads))
        self._count = 0

    def parameter_std(self) -> np.ndarray:
        """Return a rough standard deviation of each parameter: less, the steeper its gradients."""
        return np.minimum(self._spreads, 1) / (1 + np.sqrt(self._square) * self._spreads)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        self._count += 1
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient**2 - self._square)
        mean = self._mean / (1 - _MEAN_DECAY**self._count)
        size = np.sqrt(self._square / (1 - _SQUARE_DECAY**self._count))
        return -self._reach * mean / (size + self._floor)
