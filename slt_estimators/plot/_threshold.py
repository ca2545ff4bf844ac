"""What each threshold would promise, and what it would cost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._thresholds.classifier import CertifiedThresholdClassifier
from .._thresholds.promises import PROMISES
from ._axes import axes_or_new, legend_above

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(kw_only=True, eq=False, repr=False)
class ThresholdDisplay:
    """The promise and the price of each threshold. Use `from_estimator` to make one.

    Each promise holds for a threshold that was chosen in advance. To pick another from the plot,
    fit again with that ``at_least``.

    Parameters
    ----------
    tradeoff : dict of ndarray
        A :class:`~slt_estimators.CertifiedThresholdClassifier`'s ``tradeoff_``.
    metric : str
    at_least, threshold : float
    certified : bool

    Attributes
    ----------
    ax_, figure_, lines_
    """

    tradeoff: Mapping[str, np.ndarray]
    metric: str
    at_least: float
    threshold: float
    certified: bool

    @classmethod
    def from_estimator(
        cls, estimator: CertifiedThresholdClassifier | Pipeline, *, ax: Axes | None = None
    ) -> Self:
        """Draw a fitted model's, alone or last in a pipeline."""
        model = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if not isinstance(model, CertifiedThresholdClassifier):
            raise ValueError(
                f"Expected a CertifiedThresholdClassifier; got {type(model).__name__}."
            )
        check_is_fitted(model)
        return cls(
            tradeoff=model.tradeoff_,
            metric=model.metric,
            at_least=model.at_least,
            threshold=model.threshold_,
            certified=model.certified_,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        thresholds = self.tradeoff["threshold"]
        lower = "promised" if self.certified else "lower estimate"
        curves = {
            "measured": ("C0:", f"{self.metric}, measured"),
            "promise": ("C0-", f"{self.metric}, {lower}"),
            "use": ("C1-", PROMISES[self.metric].use_name),
        }
        self.lines_ = [
            ax.plot(thresholds, 100 * self.tradeoff[name], style, label=label)[0]
            for name, (style, label) in curves.items()
        ]
        ax.axhline(100 * self.at_least, color="0.7", linewidth=0.8, zorder=0)
        chosen = ax.axvline(
            max(self.threshold, thresholds[0]),
            color="0.2",
            linestyle="--",
            linewidth=1,
            label="chosen" if self.certified else "chosen, not certified",
        )
        ax.set(xlabel="threshold", ylabel="share of rows (%)", ylim=(-2, 102))
        legend_above(ax, [*self.lines_, chosen])
        return self
