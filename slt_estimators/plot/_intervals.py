"""Prediction intervals, beside the values that they should hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from .._search.search import SRMSearchCV
from .._typing import ArrayLike, MatrixLike
from ._axes import axes_or_new, legend_above, marker_area, plain
from ._slices import Slicer

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


class IntervalDisplay:
    """Each row's interval, and whether it holds that row's y. Use `from_search` to make one.

    Parameters
    ----------
    x, predictions : array-like of shape (n_samples,)
        Each row's place on the horizontal axis, and its prediction.
    intervals : array-like of shape (n_samples, 2)
    coverage : float
    y : array-like of shape (n_samples,), optional
    x_label : str, default="prediction"
    as_band : bool, default=False
        Whether to join the intervals, which suits a single feature or a time.

    Attributes
    ----------
    ax_, figure_
    """

    def __init__(
        self,
        *,
        x: ArrayLike,
        predictions: ArrayLike,
        intervals: ArrayLike,
        coverage: float,
        y: ArrayLike | None = None,
        x_label: str = "prediction",
        as_band: bool = False,
    ) -> None:
        self.x = np.asarray(x)
        self.predictions = np.asarray(predictions)
        self.intervals = np.asarray(intervals)
        self.coverage = coverage
        self.y = None if y is None else np.ravel(y)
        self.x_label = x_label
        self.as_band = as_band

    @classmethod
    def from_search(
        cls,
        search: SRMSearchCV,
        X: MatrixLike,
        y: ArrayLike | None = None,
        *,
        coverage: float = 0.9,
        x: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw ``search.predict_interval(X, coverage)``, for one target.

        Parameters
        ----------
        search : SRMSearchCV
        X, y : array-like
            New rows. With y, the legend gives the share that the intervals hold.
        coverage : float, default=0.9
        x : array-like of shape (n_samples,), optional
            Where to draw each row, such as its date. The default is X's only column, or else the
            prediction.
        ax : matplotlib Axes, optional
        """
        intervals = search.predict_interval(X, coverage)
        n = len(intervals)
        if intervals.ndim != 2 or any(each is not None and np.size(each) != n for each in (x, y)):
            raise ValueError(
                f"IntervalDisplay needs one target, and one x and y for each of {n} rows."
            )
        predictions = np.ravel(search.predict(X))
        label = str(getattr(x, "name", None) or "")
        if x is None and getattr(X, "shape", ())[1:] == (1,) and (only := Slicer(X)).is_numeric(0):
            x = only.values([0])[:, 0]
            label = only.names[0]
        return cls(
            x=predictions if x is None else x,
            predictions=predictions,
            intervals=intervals,
            coverage=coverage,
            y=y,
            x_label="prediction" if x is None else label,
            as_band=x is not None,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        order = self.x.argsort(kind="stable")
        x = self.x[order]
        low, high = self.intervals[order].T
        area = marker_area(len(x))
        label = f"{100 * self.coverage:g}% interval"
        listed: list[Artist] = []
        if self.as_band:
            listed.append(ax.fill_between(x, low, high, color="#c6dbef", linewidth=0, label=label))
        else:
            listed.append(
                ax.vlines(x, low, high, color="#c6dbef", linewidth=1.5, zorder=0, label=label)
            )
        listed += ax.plot(x, self.predictions[order], color="C0", zorder=3, label="prediction")
        if self.y is not None:
            y = self.y[order]
            is_inside = (low <= y) & (y <= high)
            for rows, colour, name in ((is_inside, "0.3", "inside"), (~is_inside, "C3", "outside")):
                label = f"{rows.mean():.1%} {name}"
                listed.append(
                    ax.scatter(x[rows], y[rows], s=area, color=colour, linewidths=0, label=label)
                )
        if x.dtype.kind == "M":
            ax.tick_params(axis="x", labelrotation=30)
        ax.set_xlabel(plain(self.x_label))
        ax.set_ylabel("y")
        legend_above(ax, listed, (marker_area(1) / area) ** 0.5)
        return self
