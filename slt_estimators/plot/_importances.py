"""The columns that a learned kernel found to matter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._checks import check_integer
from .._pipelines.wrappers import take_apart
from .._typing import ArrayLike
from ._axes import axes_or_new, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class FeatureImportanceDisplay:
    """A bar for each of the most important columns. Use `from_estimator` to make one.

    Parameters
    ----------
    importances : array-like of shape (n_features,)
    feature_names : sequence of str
    max_features : int, default=15
        The rest share one bar.

    Attributes
    ----------
    ax_, figure_, bars_
    """

    def __init__(
        self, *, importances: ArrayLike, feature_names: Sequence[str], max_features: int = 15
    ) -> None:
        self.importances = np.asarray(importances)
        self.feature_names = list(feature_names)
        self.max_features = max_features

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, *, max_features: int = 15, ax: Axes | None = None
    ) -> Self:
        """Draw those of a model: alone, last in a pipeline, or a search's winner."""
        check_is_fitted(estimator)
        layers = take_apart(getattr(estimator, "best_estimator_", estimator))
        if not hasattr(layers.model, "feature_importances_"):
            raise ValueError(
                f"{type(layers.model).__name__} has no feature_importances_. Fit it with "
                "kernel='learned', or use sklearn.inspection.permutation_importance."
            )
        importances = layers.model.feature_importances_
        names = getattr(layers.model, "feature_names_in_", None)
        are_named = all(hasattr(step, "get_feature_names_out") for step in layers.steps)
        if names is None and layers.steps and are_named:
            names = Pipeline(
                [(str(i), s) for i, s in enumerate(layers.steps)]
            ).get_feature_names_out()
        if names is None:
            names = [f"x{j}" for j in range(len(importances))]
        return cls(importances=importances, feature_names=names, max_features=max_features).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        check_integer("max_features", self.max_features, 1)
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        shown, rest = np.split(np.argsort(-self.importances, kind="stable"), [self.max_features])
        labels = [plain(self.feature_names[j]) for j in shown]
        shares = list(self.importances[shown])
        colours = ["C0"] * len(shown)
        if len(rest):
            labels.append(f"{len(rest):,} more")
            shares.append(self.importances[rest].sum())
            colours.append("0.7")
        self.bars_ = ax.barh(
            range(len(labels)), 100 * np.array(shares), color=colours, tick_label=labels
        )
        ax.bar_label(self.bars_, fmt="%.1f", padding=2, fontsize="small")
        ax.set_ylim(len(labels) - 0.5, -0.5)
        ax.margins(x=0.1)
        ax.set_xlabel("share of the effect on the prediction (%)")
        return self
