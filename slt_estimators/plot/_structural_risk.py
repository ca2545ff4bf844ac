"""The trade between fit and capacity along a search's structure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._checks import invalid_parameter, is_number
from ._axes import axes_or_new


def _label(value: Any) -> str:
    if is_number(value):
        return f"{value:.3g}" if isinstance(value, float) else str(value)
    return type(value).__name__ if hasattr(value, "get_params") else str(value)


def _short(name: str) -> str:
    return name.rpartition("__")[2]


class StructuralRiskDisplay:
    """Pednault's Figure 1: empirical risk, penalty and their sum, with the cut-off marked.

    For two parameters it draws a heat map of the sum. Use `from_search` to make one.

    Parameters
    ----------
    params : list of dict
        The candidates, in the order of the structure.
    empirical_risk, penalty : array-like of shape (n_candidates,)
    best_index : int
    param_names : sequence of str
        One or two axes. With none, the candidates are drawn in order.

    Attributes
    ----------
    structural_risk : ndarray of shape (n_candidates,)
    ax_, figure_
        Where it was drawn.
    lines_, image_
        The three curves, or the heat map; the other is None.
    """

    def __init__(
        self,
        *,
        params: list[dict[str, Any]],
        empirical_risk: Any,
        penalty: Any,
        best_index: int,
        param_names: Sequence[str] = (),
    ) -> None:
        self.params = params
        self.best_index = best_index
        self.param_names = tuple(param_names)
        self.empirical_risk = np.asarray(empirical_risk)
        self.penalty = np.asarray(penalty)
        self.structural_risk = self.empirical_risk + self.penalty

    @classmethod
    def from_search(cls, search: Any, *, param_names: Any = None, ax: Any = None) -> Self:
        """Draw a fitted `~slt_estimators.SRMSearchCV`.

        Parameters
        ----------
        search : SRMSearchCV
        param_names : str or pair of str, optional
            The axes. Each point shows its best candidate, whatever the other parameters. The
            default is the first two that vary, or the candidates in order if their names differ.
        ax : matplotlib Axes, optional
        """
        check_is_fitted(search, "cv_results_")
        results = search.cv_results_
        params = results["params"]
        common = [name for name in params[0] if all(name in each for each in params)]
        if param_names is None:
            varying = [name for name in common if len({repr(each[name]) for each in params}) > 1]
            param_names = varying[:2] if all(len(each) == len(common) for each in params) else ()
        names = [param_names] if isinstance(param_names, str) else list(param_names)
        if len(names) > 2 or not set(names) <= set(common):
            raise invalid_parameter("param_names", param_names, f"one or two of {common}")
        return cls(
            params=params,
            empirical_risk=results["empirical_risk"],
            penalty=results["penalty"],
            best_index=search.best_index_,
            param_names=names,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        self.lines_: Any = None
        self.image_: Any = None
        if len(self.param_names) == 2:
            self._draw_map(ax)
        else:
            self._draw_curves(ax)
        ax.legend()
        return self

    def _axis(self, name: str) -> tuple[list[Any], np.ndarray]:
        """Return a parameter's distinct values, sorted if numbers, and each candidate's place."""
        values = [each[name] for each in self.params]
        distinct = list({repr(value): value for value in values}.values())
        if all(map(is_number, distinct)):
            distinct.sort()
        keys = [repr(value) for value in distinct]
        return distinct, np.array([keys.index(repr(value)) for value in values])

    def _best_at(self, places: np.ndarray) -> np.ndarray:
        """Return the best candidate at each place that has any."""
        order = np.argsort(self.structural_risk, kind="stable")
        return order[np.unique(places[order], return_index=True)[1]]

    def _draw_curves(self, ax: Any) -> None:
        if self.param_names:
            values, places = self._axis(self.param_names[0])
            ax.set_xlabel(_short(self.param_names[0]))
        else:
            values = ["\n".join(map(_label, each.values())) for each in self.params]
            places = np.arange(len(values))
            ax.set_xlabel("structure")
        x = np.array(values if all(map(is_number, values)) else range(len(values)))
        if not all(map(is_number, values)):
            ax.set_xticks(
                x, [_label(v).replace("Classifier", "") for v in values], fontsize="small"
            )
        elif x[0] > 0 and x[-1] > 30 * x[0]:
            ax.set_xscale("log")
        elif x.dtype.kind == "i" and len(x) <= 16:
            ax.set_xticks(x)
        shown = self._best_at(places)
        self.lines_ = [
            ax.plot(x, self.empirical_risk[shown], ".--", label="empirical risk")[0],
            ax.plot(x, self.penalty[shown], ".:", label="penalty")[0],
            ax.plot(x, self.structural_risk[shown], "o-", label="structural risk")[0],
        ]
        ax.axvline(x[places[self.best_index]], color="0.4", linewidth=1, label="cut-off")
        ax.set_ylabel("risk")

    def _draw_map(self, ax: Any) -> None:
        (xs, column), (ys, row) = (self._axis(name) for name in self.param_names)
        grid = np.full((len(ys), len(xs)), np.nan)
        shown = self._best_at(row * len(xs) + column)
        grid[row[shown], column[shown]] = self.structural_risk[shown]
        finite = grid[np.isfinite(grid)]
        wide = finite.size and finite.min() > 0 and finite.max() > 5 * finite.min()
        self.image_ = ax.imshow(
            grid, origin="lower", aspect="auto", cmap="viridis_r", norm="log" if wide else None
        )
        ax.figure.colorbar(self.image_, ax=ax, label="structural risk")
        best = column[self.best_index], row[self.best_index]
        ax.plot(*best, "*", color="crimson", markersize=14, label="chosen")
        for axis, values, name in zip(
            (ax.xaxis, ax.yaxis), (xs, ys), self.param_names, strict=True
        ):
            ticks = range(0, len(values), (len(values) - 1) // 6 + 1)
            axis.set_ticks(ticks, [_label(values[i]) for i in ticks])
            axis.set_label_text(_short(name))
