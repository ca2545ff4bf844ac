"""Dense linear algebra in pieces: shared among our threads, and quick to interrupt.

One LAPACK call on a large matrix runs for many seconds, deaf to Ctrl-C, and within a fit on one
thread. ``benchmarks/plumbing.py`` times each function here beside the plain SciPy call.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from .._native import core
from . import costs
from .stop import checkpoint
from .threads import parallel_map, pieces, slices

EPS = float(np.finfo(float).eps)
#: The relative rounding error of a long sum. A result below this share of its terms counts as 0.
SUM_ROUNDING = 1e-12
#: The allowance for rounding in a fitted function's value, relative to its size. A threshold keeps
#: this far from a score, so that a row which ties with it always falls on the same side.
ROUNDING = 1e-9

#: Shares of the diagonal to add in turn: first rounding errors, and at last enough for any matrix.
_JITTERS = (0, 1e-14, 1e-12, 1e-10, 1e-7, 1e-3)
#: Up to this many columns are taken one by one. On a matrix of them, BLAS would spend longer on
#: packing than on multiplying.
_COLUMNS_TAKEN_SINGLY = 3
#: A matrix of fewer panels than this gets narrower ones, so that every thread has work.
_FEW_PANELS = 8
#: A large factor is updated by this many panels at a time, since BLAS packs its operands for each
#: call. A matrix of no more panels is factorised by one call, which a second thread would not beat.
_PANELS_AT_ONCE = 3


def _panels(n: int) -> list[slice]:
    is_small = n <= _FEW_PANELS * costs.FACTOR_BLOCK
    return slices(n, costs.FACTOR_BLOCK // 2 if is_small else costs.FACTOR_BLOCK)


def multiply(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return ``A @ B``."""
    if B.ndim == 2 and 1 < B.shape[1] <= _COLUMNS_TAKEN_SINGLY:
        return np.column_stack([multiply(A, column) for column in B.T])
    out = np.empty((len(A), *B.shape[1:]), dtype=A.dtype)
    row_cost = max(2 * costs.FLOP * B.size, costs.STREAMED_ENTRY * len(B))
    parallel_map(lambda i: np.matmul(A[i], B, out=out[i]), pieces(len(A), row_cost))
    return out


def add_outer(total: np.ndarray, rows: np.ndarray) -> None:
    """Add ``rows.T @ rows`` to a symmetric matrix."""
    width = rows.shape[1]
    is_small = width < _FEW_PANELS * costs.FACTOR_BLOCK
    panels = slices(width, costs.FACTOR_BLOCK if is_small else 2 * costs.FACTOR_BLOCK)

    def add(tile: tuple[slice, slice]) -> None:
        i, j = tile
        product = rows[:, i].T @ rows[:, j]
        total[i, j] += product
        if i != j:
            total[j, i] += product.T

    below_diagonal = [(i, j) for k, i in enumerate(panels) for j in panels[:k]]
    parallel_map(add, below_diagonal + [(i, i) for i in panels])


def cholesky(A: np.ndarray) -> np.ndarray:
    """Overwrite the lower half of A with L, where ``A = L L'``. The upper half is left undefined.

    Raises ``LinAlgError`` unless A is positive definite.
    """
    if 0 < len(A) <= _PANELS_AT_ONCE * costs.FACTOR_BLOCK:
        return _factorise_whole(A)
    is_large = len(A) > _FEW_PANELS * costs.FACTOR_BLOCK
    for j in slices(len(A), _PANELS_AT_ONCE * costs.FACTOR_BLOCK if is_large else len(A)):
        _subtract_earlier_columns(A, j)
        _factorise_columns(A[j.start :, j])
    return A


def _factorise_whole(A: np.ndarray) -> np.ndarray:
    if not core.factorise(A):
        raise np.linalg.LinAlgError("The matrix is not positive definite, or not finite.")
    return A


def _subtract_earlier_columns(A: np.ndarray, j: slice) -> None:
    """Bring the columns j up to date with those before them, from the diagonal down."""
    below = A[j.start :]

    def subtract(i: slice) -> None:
        k = slice(j.start, min(j.start + i.stop, j.stop))
        core.subtract_product(below[i, k], below[i, : j.start], A[k, : j.start].T)

    if j.start:
        width = j.stop - j.start
        rest = pieces(len(below) - width, 2 * costs.FLOP * j.start * width, width)
        under_corner = [slice(i.start + width, i.stop + width) for i in rest]
        parallel_map(subtract, under_corner + slices(width, costs.FACTOR_BLOCK)[::-1])


def _factorise_columns(A: np.ndarray) -> None:
    """Find the first columns of L, given those columns of the matrix."""

    def eliminate(j: slice, i: slice) -> None:
        below = A[j.stop :][i]
        core.subtract_product(below[:, j], below[:, : j.start], A[j, : j.start].T)
        core.solve_rows(A[j, j], below[:, j], False)

    for j in slices(A.shape[1], costs.FACTOR_BLOCK // 2):
        core.subtract_product(A[j, j], A[j, : j.start], A[j, : j.start].T)
        _factorise_whole(A[j, j])
        if j.stop < len(A):
            row_cost = 2 * costs.FLOP * j.stop * (j.stop - j.start)
            parallel_map(
                partial(eliminate, j), pieces(len(A) - j.stop, row_cost, costs.FACTOR_BLOCK // 2)
            )


def jittered_cholesky(A: np.ndarray, ridge: float | np.ndarray = 0.0) -> np.ndarray:
    """Factorise a semi-definite matrix plus a ridge, raising the diagonal as little as it takes."""
    diagonal = A.diagonal() + ridge
    diagonal = np.where(diagonal > 0, diagonal, 1.0)
    for jitter in _JITTERS:
        trial = A.copy()
        np.fill_diagonal(trial, diagonal * (1 + jitter))
        try:
            return cholesky(trial)
        except np.linalg.LinAlgError:
            continue
    raise ValueError("The features overflow, or are not finite. Scale them.")


def _subtract(out: np.ndarray, A: np.ndarray, B: np.ndarray) -> None:
    """Subtract ``A @ B`` from ``out``."""
    if len(out) > _COLUMNS_TAKEN_SINGLY:
        return core.subtract_product(out, A, B)
    for row, weights in zip(out, A, strict=True):
        row -= weights @ B


def _substitute(factor: np.ndarray, rows: np.ndarray, transposed: bool) -> None:
    panels = slices(len(factor), costs.FACTOR_BLOCK)
    for j in reversed(panels) if transposed else panels:
        checkpoint()
        if j.start and not transposed:
            _subtract(rows[:, j], rows[:, : j.start], factor[j, : j.start].T)
        core.solve_rows(factor[j, j], rows[:, j], transposed)
        if j.start and transposed:
            _subtract(rows[:, : j.start], rows[:, j], factor[j, : j.start])


def solve_lower(factor: np.ndarray, rows: np.ndarray, transposed: bool = False) -> np.ndarray:
    """Overwrite each row r (or one vector) with ``L^-1 r``, or ``L'^-1 r``, and return them."""
    matrix = np.atleast_2d(rows)
    parts = pieces(len(matrix), costs.FLOP * factor.size, costs.FACTOR_BLOCK)
    parallel_map(lambda i: _substitute(factor, matrix[i], transposed), parts)
    return rows


def solve_factored(factor: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return ``(L L')^-1 B`` in float64."""
    rows = np.array(B.T, dtype=factor.dtype, order="C")
    matrix = np.atleast_2d(rows)

    def solve(i: slice) -> None:
        _substitute(factor, matrix[i], transposed=False)
        _substitute(factor, matrix[i], transposed=True)

    if len(matrix) <= _COLUMNS_TAKEN_SINGLY:  # each reads the whole factor by itself in any case
        parts = pieces(len(matrix), costs.STREAMED_ENTRY * factor.size, fewest_rows=1)
    else:
        parts = pieces(len(matrix), 2 * costs.FLOP * factor.size, costs.FACTOR_BLOCK)
    parallel_map(solve, parts)
    return rows.T.astype(float, copy=False)


def _inverse_rows(factor: np.ndarray, j: slice) -> np.ndarray:
    """Return the rows j of the upper triangular ``L'^-1``, from the diagonal onwards."""
    rows = np.eye(j.stop - j.start, len(factor) - j.start, dtype=factor.dtype)
    _substitute(factor[j.start :, j.start :], rows, False)
    return rows


def inverse_diagonal(factor: np.ndarray) -> np.ndarray:
    """Return the diagonal of ``(L L')^-1``, without holding a second matrix."""
    parts = _panels(len(factor))
    return np.concatenate(parallel_map(lambda j: (_inverse_rows(factor, j) ** 2).sum(1), parts))


def invert_factor(factor: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Write ``L'^-1`` to ``out``, and return it."""

    def invert(j: slice) -> None:
        out[j, : j.start] = 0
        out[j, j.start :] = _inverse_rows(factor, j)

    parallel_map(invert, _panels(len(out)))
    return out


def upper_times_transpose(U: np.ndarray, out: np.ndarray) -> None:
    """Write ``U @ U.T`` to ``out``, for an upper triangular U."""

    def fill(j: slice) -> None:
        np.matmul(U[j, j.start :], U[: j.stop, j.start :].T, out=out[j, : j.stop])
        out[: j.start, j] = out[j, : j.start].T

    longest_first = sorted(_panels(len(U)), key=lambda j: -j.stop * (len(U) - j.start))
    parallel_map(fill, longest_first)
