"""The reasons for one row's answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from .._checks import check_integer, invalid_parameter
from .._pipelines.wrappers import take_apart
from .._typing import MatrixLike
from ._axes import axes_or_new, plain
from ._slices import Slicer

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(kw_only=True, eq=False, repr=False)
class ContributionDisplay:
    """Steps from the base to one row's answer, largest first. Use `from_estimator` to make one.

    Parameters
    ----------
    contributions : array-like of shape (n_features + 1,)
        The last is the base.
    labels : sequence of str
        One for each feature.
    answer_name : str, default="prediction"
    max_features : int, default=10
        The rest share one bar.

    Attributes
    ----------
    ax_, figure_, bars_
    """

    contributions: np.ndarray
    labels: Sequence[str]
    answer_name: str = "prediction"
    max_features: int = 10

    def __post_init__(self) -> None:
        self.contributions, self.labels = np.asarray(self.contributions), list(self.labels)

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: MatrixLike,
        *,
        output: int | None = None,
        max_features: int = 10,
        ax: Axes | None = None,
    ) -> Self:
        """Draw those of a machine or a search, for a table X of one row.

        ``output`` is a position on the third axis of the contributions, if they have one. The
        default is that with the largest answer, which for a classifier is the class predicted.
        """
        slicer = Slicer(X)
        if slicer.table.n_rows != 1:
            raise ValueError(f"X must be one row, such as X[3:4]; got {slicer.table.n_rows}.")
        (found,) = estimator.contributions(X)
        found = found.reshape(len(found), -1)
        output = int(found.sum(axis=0).argmax()) if output is None else output
        if output not in range(found.shape[1]):
            raise invalid_parameter("output", output, f"an integer below {found.shape[1]}")
        name = "prediction"
        if is_classifier(estimator):
            classes = estimator.classes_[-found.shape[1] :]  # one score is for the second of two
            is_by_pair = _is_by_pair(estimator, found)
            name = f"score of pair {output}" if is_by_pair else f"score for {classes[output]}"
        cells = [column.distinct[0] for column in slicer.table.columns]
        texts = [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells]
        labels = [f"{column} = {text}" for column, text in zip(slicer.names, texts, strict=True)]
        return cls(
            contributions=found[:, output],
            labels=labels,
            answer_name=name,
            max_features=max_features,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        check_integer("max_features", self.max_features, 1)
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        shares, (base,) = np.split(self.contributions, [-1])
        shown, rest = np.split(np.argsort(-abs(shares), kind="stable"), [self.max_features])
        labels = [plain(self.labels[j]) for j in shown]
        steps = shares[shown]
        if len(rest):
            labels.append(f"{len(rest):,} more")
            steps = np.append(steps, shares[rest].sum())
        ends = base + steps.cumsum()
        colours = np.where(steps > 0, "C1", "C0")
        self.bars_ = ax.barh(
            range(len(steps)), steps, left=ends - steps, color=colours, tick_label=labels
        )
        ax.bar_label(self.bars_, [f"{step:+.3g}" for step in steps], padding=2, fontsize="small")
        ax.axvline(base, color="0.6", linestyle=":", linewidth=1, zorder=0)
        ax.axvline(ends[-1], color="0.2", linewidth=1, zorder=0)
        ax.set_ylim(len(steps) - 0.5, -0.5)
        ax.use_sticky_edges = False
        ax.margins(x=0.15)
        ax.set_xlabel(f"{plain(self.answer_name)}: from a base of {base:.3g} to {ends[-1]:.3g}")
        return self


def _is_by_pair(estimator: BaseEstimator, contributions: np.ndarray) -> bool:
    machine = take_apart(getattr(estimator, "best_estimator_", estimator)).model
    return contributions.shape[1] > 1 and getattr(machine, "decision_function_shape", "") == "ovo"
