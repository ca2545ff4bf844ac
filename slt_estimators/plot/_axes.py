"""What the displays share. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

#: A marker's area, in square points.
_MARKER_AREA = 14.0
#: With more rows than this, the markers shrink so that they overlap less.
_FEW_ROWS = 250
#: They never shrink below this area.
_LEAST_AREA = 2.0
#: A longer label is cut in the middle, to leave space for the plot.
_LONGEST_TEXT = 32


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plotting needs matplotlib: pip install matplotlib") from error
    return pyplot.subplots(layout="constrained")[1]


def plain(value: object) -> str:
    """Return a user's text as a label. matplotlib would read dollar signs as mathematics."""
    text = str(value)
    if len(text) > _LONGEST_TEXT:
        text = text[: _LONGEST_TEXT // 2] + "…" + text[1 - _LONGEST_TEXT // 2 :]
    return text.replace("$", r"\$")


def marker_area(n_rows: int) -> float:
    return max(_MARKER_AREA * min(_FEW_ROWS / max(n_rows, 1), 1) ** 0.6, _LEAST_AREA)


def legend_above(ax: Axes, artists: Sequence[Artist], marker_scale: float = 1.0) -> None:
    """Put the legend where it hides nothing. Labels that start with an underscore are kept."""
    legend = ax.legend(
        artists,
        [""] * len(artists),
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2 if len(artists) == 4 else min(len(artists), 3),
        frameon=False,
        fontsize="small",
        markerscale=marker_scale,
    )
    for text, artist in zip(legend.get_texts(), artists, strict=True):
        text.set_text(artist.get_label())
