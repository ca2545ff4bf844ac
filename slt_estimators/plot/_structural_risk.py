"""The trade between fit and capacity over a search's candidates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from scipy.ndimage import distance_transform_edt
from sklearn.utils.validation import check_is_fitted

from .._checks import invalid_parameter, is_number
from .._search.search import SRMSearchCV
from ._axes import axes_or_new, legend_above
from ._parameter_axis import ParameterAxis, label_of, risk_unit, short_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage
    from matplotlib.lines import Line2D

#: Values that span more than this factor get a logarithmic axis.
_WIDE_RANGE = 30
#: The colours end at this quantile of the risks, so that a few hopeless candidates do not leave
#: all the good ones one shade.
_COLOURED_SHARE = 0.8
#: Up to this many whole numbers each get a tick of their own.
_MOST_INTEGER_TICKS = 16


@dataclass(kw_only=True, eq=False, repr=False)
class StructuralRiskDisplay:
    """A search's training error, penalty and their sum, with the winner marked.

    For two parameters it draws a heat map of the sum. Use `from_search` to make one.

    Parameters
    ----------
    params : list of dict
        The candidates, in the search's order.
    empirical_risk, penalty : array-like of shape (n_candidates,)
    best_index : int
    param_names : sequence of str
        One or two axes. With none, the candidates are drawn in order.
    unit : str, default="risk"
        What the sum measures.

    Attributes
    ----------
    structural_risk : ndarray of shape (n_candidates,)
    ax_, figure_
        Where it was drawn.
    lines_, image_
        The three curves, or the heat map; the other is None.
    """

    params: Sequence[Mapping[str, object]]
    empirical_risk: np.ndarray
    penalty: np.ndarray
    best_index: int
    param_names: Sequence[str] = ()
    unit: str = "risk"

    def __post_init__(self) -> None:
        self.param_names = tuple(self.param_names)
        self.empirical_risk, self.penalty = (
            np.asarray(self.empirical_risk),
            np.asarray(self.penalty),
        )
        self.structural_risk = self.empirical_risk + self.penalty

    @classmethod
    def from_search(
        cls,
        search: SRMSearchCV,
        *,
        param_names: str | Sequence[str] | None = None,
        ax: Axes | None = None,
    ) -> Self:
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
        params = cast(list[dict[str, object]], results["params"])
        common = [name for name in params[0] if all(name in each for each in params)]
        if param_names is None:
            varying = [name for name in common if len({repr(each[name]) for each in params}) > 1]
            param_names = varying[:2] if all(len(each) == len(common) for each in params) else ()
        names = [param_names] if isinstance(param_names, str) else list(param_names)
        if len(names) > 2 or not set(names) <= set(common):
            raise invalid_parameter("param_names", param_names, f"one or two of {common}")
        return cls(
            params=params,
            empirical_risk=np.asarray(results["empirical_risk"]),
            penalty=np.asarray(results["penalty"]),
            best_index=search.best_index_
            if hasattr(search, "best_index_")
            else int(np.nanargmin(np.asarray(results["structural_risk"]))),
            param_names=names,
            unit=risk_unit(search),
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        self.lines_: list[Line2D] | None = None
        self.image_: AxesImage | None = None
        if len(self.param_names) == 2:
            self._draw_map(ax)
        else:
            self._draw_curves(ax)
        return self

    def _best_at(self, places: np.ndarray) -> np.ndarray:
        """Return the best candidate at each place that has any."""
        order = np.argsort(self.structural_risk, kind="stable")
        return order[np.unique(places[order], return_index=True)[1]]

    def _chosen(self) -> str:
        """Name the winner's values on the axes, and those of any other parameter that varies."""
        best = self.params[self.best_index]
        varying = [name for name in best if len({repr(each.get(name)) for each in self.params}) > 1]
        return (
            "chosen: "
            + ", ".join(f"{short_name(name)} = {label_of(best[name])}" for name in varying)
            if varying
            else "chosen"
        )

    def _draw_curves(self, ax: Axes) -> None:
        if self.param_names:
            axis = ParameterAxis.of(self.params, self.param_names[0])
        else:
            labels = ["\n".join(map(label_of, each.values())) for each in self.params]
            axis = ParameterAxis("candidate", labels, np.arange(len(labels)), are_labels=True)
        x = np.arange(len(axis.values))
        if all(map(is_number, axis.values)):
            x = np.array(axis.values)
            ax.set_xlabel(short_name(axis.name))
            if x[0] > 0 and x[-1] > _WIDE_RANGE * x[0]:
                ax.set_xscale("log")
            elif x.dtype.kind == "i" and len(x) <= _MOST_INTEGER_TICKS:
                ax.set_xticks(x)
        else:
            axis.label(ax.xaxis)
        shown = self._best_at(axis.places)
        self.lines_ = [
            ax.plot(x, self.empirical_risk[shown], ".--", label="training error")[0],
            ax.plot(x, self.penalty[shown], ".:", label="penalty")[0],
            ax.plot(x, self.structural_risk[shown], "o-", label="their sum")[0],
        ]
        chosen = ax.axvline(
            x[axis.places[self.best_index]], color="0.4", linewidth=1, label="chosen"
        )
        ax.set_ylabel(self.unit)
        legend_above(ax, [*self.lines_, chosen])

    def _draw_map(self, ax: Axes) -> None:
        """Dots mark the candidates. Every other cell takes the colour of the nearest."""
        across, up = (
            ParameterAxis.of(self.params, name).evenly_spaced() for name in self.param_names
        )
        grid = np.full((len(up.values), len(across.values)), np.nan)
        shown = self._best_at(up.places * len(across.values) + across.places)
        tried = up.places[shown], across.places[shown]
        grid[tried] = self.structural_risk[shown]
        is_untried = np.ones(grid.shape, dtype=bool)
        is_untried[tried] = False
        finite = grid[np.isfinite(grid)]
        top = np.quantile(finite, _COLOURED_SHARE) if finite.size else 0.0
        is_cut = finite.size > 0 and finite.min() < top < finite.max()
        nearest = distance_transform_edt(is_untried, return_distances=False, return_indices=True)
        self.image_ = ax.imshow(
            grid[tuple(nearest)],
            origin="lower",
            aspect="auto",
            cmap="viridis_r",
            vmax=top if is_cut else None,
        )
        ax.figure.colorbar(
            self.image_, ax=ax, label=self.unit, extend="max" if is_cut else "neither"
        )
        best = across.places[self.best_index], up.places[self.best_index]
        star = ax.plot(
            *best,
            "*",
            color="crimson",
            markeredgecolor="w",
            markersize=15,
            zorder=3,
            label=self._chosen(),
        )
        dots = ax.plot(
            *tried[::-1],
            "o",
            color="w",
            markeredgecolor="k",
            markeredgewidth=0.4,
            markersize=3,
            label="tried",
        )
        across.label(ax.xaxis)
        up.label(ax.yaxis)
        legend_above(ax, star + dots)
