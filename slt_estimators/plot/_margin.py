"""An SVM's margin or tube, with its support vectors, on one or two features."""

from __future__ import annotations

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .._machines.svc import KernelSVC
from .._machines.svm import SupportVectorMachine
from .._search.search import SRMSearchCV
from .._search.wrappers import Layers, take_apart, with_model
from .._typing import MatrixLike
from ._axes import axes_or_new


def _tube(layers: Layers, predictions: np.ndarray) -> np.ndarray:
    """Return the prediction between the tube's edges. Epsilon is in the machine's own units."""
    values = predictions.reshape(-1, 1)
    for wrapper in layers.target_wrappers:
        values = np.asarray(wrapper.transformer_.transform(values))
    values = (values + layers.model.epsilon * np.array([-1, 0, 1])).reshape(-1, 1)
    for wrapper in reversed(layers.target_wrappers):
        values = np.asarray(wrapper.transformer_.inverse_transform(values))
    return values.reshape(-1, 3)


def _decisions(estimator: BaseEstimator, machine: KernelSVC, X: MatrixLike) -> np.ndarray:
    """Return f for two classes, and the position of the predicted class for more."""
    if len(machine.classes_) > 2:
        return np.searchsorted(machine.classes_, estimator.predict(X))
    raw = copy.copy(machine).set_params(decision_function_shape="ovo")
    return with_model(estimator, raw).decision_function(X)


class MarginDisplay:
    """A classifier's boundary and margin, or a regressor's epsilon tube, and the support vectors.

    Use `from_estimator` to make one.

    Parameters
    ----------
    X, y : ndarray
        The training rows, with one or two features.
    support : ndarray
        Indices of the support vectors.
    axes : list of ndarray
        The grid's coordinates along each feature.
    response : ndarray
        On the grid: f for two classes, the class's position for more, or for a regressor three
        columns, the prediction between the tube's edges.
    feature_names : list of str

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    def __init__(
        self,
        *,
        X: np.ndarray,
        y: np.ndarray,
        support: np.ndarray,
        axes: list[np.ndarray],
        response: np.ndarray,
        feature_names: list[str],
    ) -> None:
        self.X = X
        self.y = y
        self.support = support
        self.axes = axes
        self.response = response
        self.feature_names = feature_names

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, grid_resolution: int = 200, ax: Any = None
    ) -> Self:
        """Draw a fitted SVM: alone, last in a pipeline, or the winner of a search.

        Parameters
        ----------
        estimator : estimator
        X, y : array-like
            The rows that it was fitted on. A classifier may have two features, a regressor one.
        grid_resolution : int, default=200
        ax : matplotlib Axes, optional
        """
        check_is_fitted(estimator)
        points = check_array(X)
        y = np.ravel(y)
        if isinstance(estimator, SRMSearchCV):
            points, y = (np.delete(each, estimator.validation_indices_, 0) for each in (points, y))
        estimator = getattr(estimator, "best_estimator_", estimator)
        layers = take_apart(estimator)
        machine = layers.model
        most = 2 if is_classifier(estimator) else 1
        if not isinstance(machine, SupportVectorMachine):
            raise ValueError(f"MarginDisplay draws KernelSVC or EpsilonSVR; got {machine!r}.")
        if points.shape[1] > most or not len(points) == len(y) == machine.shape_fit_[0]:
            raise ValueError(
                f"MarginDisplay needs the {machine.shape_fit_[0]} training rows, with one target "
                f"and at most {most} feature(s); got X of shape {points.shape} and {len(y)} "
                "targets."
            )
        ends = zip(points.min(axis=0), points.max(axis=0), np.ptp(points, axis=0) / 20, strict=True)
        axes = [
            np.linspace(low - (pad or 1), high + (pad or 1), grid_resolution)
            for low, high, pad in ends
        ]
        grid = np.column_stack([each.ravel() for each in np.meshgrid(*axes)])
        names = [str(name) for name in getattr(X, "columns", [])]
        if names:
            grid = type(X)(dict(zip(X.columns, grid.T, strict=True)))
        response = (
            _decisions(estimator, machine, grid)
            if most == 2
            else _tube(layers, estimator.predict(grid))
        )
        names = names or [f"x{i}" for i in range(len(axes))]
        return cls(
            X=points,
            y=y,
            support=machine.support_,
            axes=axes,
            response=response,
            feature_names=names,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        positions = self._draw_tube(ax) if self.response.ndim == 2 else self._draw_margin(ax)
        ring = {"s": 70, "facecolors": "none", "edgecolors": "k", "linewidths": 0.7}
        ax.scatter(*positions[self.support].T, **ring, label="support vectors")
        ax.set_xlabel(self.feature_names[0])
        ax.legend()
        return self

    def _draw_tube(self, ax: Any) -> np.ndarray:
        low, middle, high = self.response.T
        ax.fill_between(self.axes[0], low, high, color="C0", alpha=0.25, label="epsilon tube")
        ax.plot(self.axes[0], middle, color="C0", label="f(x)")
        ax.scatter(self.X[:, 0], self.y, s=12, color="C1")
        ax.set_ylabel("y")
        return np.c_[self.X, self.y]

    def _draw_margin(self, ax: Any) -> np.ndarray:
        classes, labels = np.unique(self.y, return_inverse=True)
        binary = len(classes) == 2
        colours = [f"C{i}" for i in range(len(classes))]
        styles = ["--", "-", "--"]
        if len(self.axes) == 1:
            positions = np.c_[self.X, 2 * labels - 1 if binary else labels]
            ax.plot(self.axes[0], self.response, color="k")
            if binary:
                ax.hlines([-1, 0, 1], *self.axes[0][[0, -1]], colors="0.5", linestyles=styles)
            ax.set_ylabel("f(x)" if binary else "class")
        else:
            positions = self.X
            surface = self.response.reshape(len(self.axes[1]), -1)
            regions = (surface > 0).astype(int) if binary else surface
            for i, colour in enumerate(colours):
                ax.contourf(*self.axes, regions == i, [0.5, 1.5], colors=colour, alpha=0.15)
            if binary:
                ax.contour(
                    *self.axes, surface, [-1, 0, 1], colors="k", linestyles=styles, linewidths=1
                )
            ax.set_ylabel(self.feature_names[1])
        for i, label in enumerate(classes):
            ax.scatter(*positions[labels == i].T, s=12, color=colours[i], label=str(label))
        return positions
