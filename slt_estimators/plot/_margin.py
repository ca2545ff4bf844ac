"""A machine's boundary and margin, or its curve and tube, over one or two columns."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from .._checks import check_integer, invalid_parameter
from .._conformal.bands import TargetSpace
from .._conformal.class_scores import class_scores
from .._machines.base import KernelMachine
from .._machines.svc import KernelSVC
from .._pipelines.wrappers import take_apart, with_model
from .._samples.sample import take
from .._search.search import SRMSearchCV
from .._typing import ArrayLike, MatrixLike
from ._axes import axes_or_new, legend_above, marker_area, plain
from ._slices import Slicer

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

#: More support vectors than this get a dark dot each, since rings would merge.
_MOST_RINGS = 120
#: matplotlib has ten colours. The legend lists no more classes.
_MOST_LISTED_CLASSES = 10
_MARGIN_STYLES = ["--", "-", "--"]


def _tube(estimator: BaseEstimator, machine: KernelMachine, X: MatrixLike) -> np.ndarray:
    """Return the prediction between the tube's edges. Epsilon is in the machine's own units."""
    space = TargetSpace(estimator)
    centres = space.forward(estimator.predict(X))
    epsilon = getattr(machine, "epsilon", 0.0)
    return np.hstack([space.back(centres + side * epsilon) for side in (-1, 0, 1)])


def _decisions(estimator: BaseEstimator, machine: KernelMachine, X: MatrixLike) -> np.ndarray:
    """Return f for two classes, and the position of the predicted class for more."""
    if len(machine.classes_) > 2:
        return np.searchsorted(machine.classes_, estimator.predict(X))
    if isinstance(machine, KernelSVC):
        raw = copy.copy(machine).set_params(decision_function_shape="ovo")
        estimator = with_model(estimator, raw)
    return estimator.decision_function(X)


def _own_decisions(
    estimator: BaseEstimator, machine: KernelMachine, X: MatrixLike, y: np.ndarray
) -> np.ndarray:
    """Return f for two classes. For more, the lead of each row's class over the best other one."""
    if len(machine.classes_) == 2:
        return _decisions(estimator, machine, X)
    scores = class_scores(estimator, X, machine.classes_)
    is_own = y[:, None] == machine.classes_
    return scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)


def _choose_columns(
    slicer: Slicer,
    features: int | str | Sequence[int | str] | None,
    most: int,
    machine: KernelMachine,
) -> list[int]:
    if features is not None:
        asked = np.atleast_1d(np.array(features, dtype=object))
        columns = [slicer.position(each) for each in asked]
        if not 0 < len(set(columns)) == len(columns) <= most:
            raise invalid_parameter("features", features, f"at most {most} distinct column(s)")
        return columns
    columns = list(filter(slicer.is_numeric, range(slicer.width)))
    if not columns:
        raise ValueError("MarginDisplay needs a column of numbers for an axis, and X has none.")
    importances = getattr(machine, "feature_importances_", ())
    if len(importances) == slicer.width and len(columns) > most:
        columns.sort(key=lambda j: -importances[j])
    return columns[:most]


def _draw_levels(ax: Axes, has_margin: bool) -> None:
    for level, style in zip((-1, 0, 1), _MARGIN_STYLES, strict=True):
        if has_margin or not level:
            ax.axhline(level, color="0.5", linestyle=style, linewidth=1)


@dataclass(kw_only=True, eq=False, repr=False)
class MarginDisplay:
    """A classifier's boundary and margin, or a regressor's curve and tube, and any support vectors.

    Use `from_estimator` to make one.

    Parameters
    ----------
    X, y : ndarray
        The training rows, in the one or two features that are drawn.
    support : ndarray
        Indices of the support vectors.
    axes : list of ndarray
        The grid's coordinates along each feature.
    response : ndarray
        On the grid: f for two classes, the class's position for more, or for a regressor three
        columns, the prediction between the tube's edges.
    feature_names : list of str
    epsilon : float, optional
        For the legend.
    n_held : int, default=0
        How many other features are held at typical values.
    decisions : ndarray, optional
        Each row's own decision value. It is drawn against one feature, in place of the grid.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    X: np.ndarray
    y: np.ndarray
    support: np.ndarray
    axes: list[np.ndarray]
    response: np.ndarray
    feature_names: list[str]
    epsilon: float | None = None
    n_held: int = 0
    decisions: np.ndarray | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: MatrixLike,
        y: ArrayLike,
        *,
        features: int | str | Sequence[int | str] | None = None,
        grid_resolution: int = 200,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted classifier or regressor: alone, last in a pipeline, or a search's winner.

        Parameters
        ----------
        estimator : estimator
        X, y : array-like
            The rows that it was fitted on, with one target.
        features : int, str or pair of them, optional
            The columns to draw: up to two for a classifier, and one for a regressor. The default
            is the first that hold numbers, or with a learned kernel the most important. The others
            are held at their median or commonest value, so rows need not lie on their own side.
            So by default, a classifier on over two columns shows each row's own decision value.
        grid_resolution : int, default=200
        ax : matplotlib Axes, optional
        """
        check_is_fitted(estimator)
        check_integer("grid_resolution", grid_resolution, 2)
        y = np.ravel(y)
        slicer = Slicer(X)
        if slicer.table.n_rows != len(y):
            raise ValueError(
                f"MarginDisplay needs a target for each of {slicer.table.n_rows} rows; got "
                f"{len(y)}."
            )
        if isinstance(estimator, SRMSearchCV):
            kept = np.delete(np.arange(len(y)), estimator.validation_indices_)
            slicer = Slicer(take(slicer.X, kept))
            y = y[kept]
        estimator = getattr(estimator, "best_estimator_", estimator)
        machine = take_apart(estimator).model
        if not (
            isinstance(machine, KernelMachine) and (is_classifier(machine) or is_regressor(machine))
        ):
            raise ValueError(
                f"MarginDisplay draws a kernel classifier or regressor; got {machine!r}."
            )
        support: np.ndarray = np.arange(0)
        if hasattr(machine, "support_vectors_"):
            support = machine.support_
            if len(y) != machine.shape_fit_[0]:
                raise ValueError(
                    f"MarginDisplay needs the {machine.shape_fit_[0]} training rows; got {len(y)}."
                )

        is_by_row = is_classifier(machine) and features is None and slicer.width > 2
        n_axes = 2 if is_classifier(machine) and not is_by_row else 1
        columns = _choose_columns(slicer, features, n_axes, machine)
        axes = [slicer.axis(j, grid_resolution) for j in columns]
        respond = _decisions if is_classifier(machine) else _tube
        return cls(
            X=slicer.values(columns),
            y=y,
            support=support,
            axes=axes,
            response=respond(estimator, machine, slicer.grid(columns, axes)),
            feature_names=[slicer.names[j] for j in columns],
            epsilon=getattr(machine, "epsilon", None),
            n_held=0 if is_by_row else slicer.width - len(columns),
            decisions=_own_decisions(estimator, machine, slicer.X, y) if is_by_row else None,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        area = marker_area(len(self.X))
        draw = self._draw_tube if self.response.ndim == 2 else self._draw_margin
        positions, listed = draw(ax, area)
        if len(self.support):
            listed.append(self._mark_support(ax, positions[self.support], area))
        held = f"\n({self.n_held} more held at typical values)" if self.n_held else ""
        ax.set_xlabel(plain(self.feature_names[0]) + held)
        ax.set_xlim(self.axes[0][0], self.axes[0][-1])
        legend_above(ax, listed, (marker_area(1) / area) ** 0.5)
        return self

    def _mark_support(self, ax: Axes, positions: np.ndarray, area: float) -> Artist:
        label = f"{len(positions):,} support vectors"
        x, y = positions.T
        if len(positions) > _MOST_RINGS:
            return ax.scatter(x, y, s=area / 3, color="k", linewidths=0, label=label)
        return ax.scatter(
            x, y, s=3 * area, facecolors="none", edgecolors="k", linewidths=0.6, label=label
        )

    def _draw_tube(self, ax: Axes, area: float) -> tuple[np.ndarray, list[Artist]]:
        low, middle, high = self.response.T
        listed: list[Artist] = [
            ax.scatter(self.X[:, 0], self.y, s=area, color="C1", linewidths=0, label="rows"),
            *ax.plot(self.axes[0], middle, color="C0", linewidth=2, zorder=3, label="prediction"),
        ]
        if (high != low).any():
            label = "tube" if self.epsilon is None else f"tube, epsilon = {self.epsilon:.3g}"
            listed.append(
                ax.fill_between(self.axes[0], low, high, color="C0", alpha=0.25, label=label)
            )
            ax.plot(self.axes[0], np.c_[low, high], color="C0", linewidth=0.8, zorder=3)
        ax.set_ylabel("y")
        return np.c_[self.X, self.y], listed

    def _draw_margin(self, ax: Axes, area: float) -> tuple[np.ndarray, list[Artist]]:
        classes, labels = np.unique(self.y, return_inverse=True)
        is_binary = len(classes) == 2
        if self.decisions is not None:
            positions = np.c_[self.X, self.decisions]
            _draw_levels(ax, is_binary)
            ax.set_ylabel("f(x)" if is_binary else "lead of the row's own class")
        elif len(self.axes) == 1:
            positions = np.c_[self.X, 2 * labels - 1 if is_binary else labels]
            self._draw_curve(ax, is_binary)
        else:
            positions = self.X
            self._draw_regions(ax, len(classes))
        listed: list[Artist] = []
        for i, name in enumerate(classes):
            x, y = positions[labels == i].T
            depth = 1 - len(x) / len(labels) / 2  # a rare class lies on top
            listed.append(
                ax.scatter(
                    x, y, s=area, color=f"C{i}", linewidths=0, zorder=depth, label=plain(name)
                )
            )
        return positions, listed[:_MOST_LISTED_CLASSES]

    def _draw_curve(self, ax: Axes, is_binary: bool) -> None:
        x = self.axes[0]
        ax.plot(x, self.response, color="k")
        if is_binary:
            _draw_levels(ax, has_margin=True)
        ax.set_ylabel("f(x)" if is_binary else "class")

    def _draw_regions(self, ax: Axes, n_classes: int) -> None:
        surface = self.response.reshape(len(self.axes[1]), -1)
        regions = (surface > 0).astype(int) if n_classes == 2 else surface
        for i in np.unique(regions):
            ax.contourf(*self.axes, regions == i, [0.5, 1.5], colors=f"C{i}", alpha=0.15, zorder=0)
        if n_classes == 2:
            levels = [-1, 0, 1]
            ax.contour(
                *self.axes, surface, levels, colors="k", linestyles=_MARGIN_STYLES, linewidths=1
            )
        ax.set_ylabel(plain(self.feature_names[1]))
