"""What a fitted estimator shows of itself in a notebook, above scikit-learn's diagram."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from html import escape

from sklearn import get_config
from sklearn.utils import estimator_html_repr

_CELL = "text-align: left; vertical-align: top; padding: 2px 12px 2px 0"
#: A summary names at most this many columns of one kind, to stay a few lines long.
_MOST_NAMES = 40
#: The order in which kinds of column are shown. Any other kind follows, under its own name.
_HEADINGS = {"number": "Numbers", "category": "Categories", "date": "Dates", "text": "Text"}


class Summarised:
    def _summary(self) -> dict[str, str]:
        """Return plain text under some headings."""
        return {}

    def _as_html(self) -> str:
        lines = "".join(
            f'<tr><th style="{_CELL}">{name}</th><td style="{_CELL}">{escape(text)}</td></tr>'
            for name, text in self._summary().items()
        )
        # These two classes keep Jupyter from reading dollar signs in the text as mathematics.
        table = f'<table class="tex2jax_ignore mathjax_ignore">{lines}</table>' if lines else ""
        return table + estimator_html_repr(self)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """Like scikit-learn's, it is absent unless ``display="diagram"``."""
        if get_config()["display"] != "diagram":
            raise AttributeError("_repr_html_ is defined only with display='diagram'.")
        return self._as_html

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        html = {"text/html": self._as_html()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}


def summary_of_columns(column_kinds: Mapping[Hashable, str]) -> dict[str, str]:
    rows = {}
    for kind in dict.fromkeys([*_HEADINGS, *column_kinds.values()]):
        if names := [str(name) for name, own in column_kinds.items() if own == kind]:
            rest = f", and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
            rows[_HEADINGS.get(kind, kind.capitalize())] = ", ".join(names[:_MOST_NAMES]) + rest
    return rows
