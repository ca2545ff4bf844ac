"""Dense linear algebra in pieces: shared among our threads, and quick to interrupt.

One LAPACK call on a large matrix would run for many seconds, deaf to Ctrl-C.
"""

from __future__ import annotations

import numpy as np

from .._native import core
from .blocks import pieces
from .threads import checkpoint, share, slices

EPS = float(np.finfo(float).eps)
_PANEL = 256
_FLOP = 0.03  # nanoseconds


def multiply(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return ``A @ B``."""
    if B.ndim == 2 and 1 < B.shape[1] <= 3:  # BLAS would spend longer on packing A
        return np.column_stack([multiply(A, column) for column in B.T])
    out = np.empty((len(A), *B.shape[1:]), dtype=A.dtype)
    parts = pieces(len(A), max(2 * _FLOP * B.size, 0.5 * len(B)))
    share(lambda i: np.matmul(A[i], B, out=out[i]), parts)
    return out


def add_outer(total: np.ndarray, rows: np.ndarray) -> None:
    """Add ``rows.T @ rows`` to a symmetric matrix."""
    panels = slices(rows.shape[1], _PANEL if rows.shape[1] < 2048 else 2 * _PANEL)

    def add(at: tuple[slice, slice]) -> None:
        i, j = at
        tile = rows[:, i].T @ rows[:, j]
        total[i, j] += tile
        if i != j:
            total[j, i] += tile.T

    tiles = [(i, j) for k, i in enumerate(panels) for j in panels[:k]]
    share(add, tiles + [(i, i) for i in panels])


def cholesky(A: np.ndarray) -> np.ndarray:
    """Overwrite the lower half of A with L, where ``A = L L'``. The upper half is left undefined.

    Raises ``LinAlgError`` unless A is positive definite.
    """
    n = len(A)
    for j in slices(n, _PANEL if n > 2048 else _PANEL // 2):
        done = A[j, : j.start]
        corner = np.tril(A[j, j])
        with np.errstate(over="ignore", invalid="ignore"):
            A[j, j] = np.linalg.cholesky(corner - done @ done.T if j.start else corner)
        if not np.isfinite(A[j, j].diagonal()).all():
            raise np.linalg.LinAlgError("The matrix is not finite.")
        below = A[j.stop :]

        def eliminate(i: slice, j: slice = j, below: np.ndarray = below) -> None:
            core.subtract_product(below[i, j], below[i, : j.start], A[j, : j.start].T)
            core.solve_rows(A[j, j], below[i, j], False)

        if len(below):
            share(eliminate, pieces(len(below), 2 * _FLOP * j.stop * (j.stop - j.start), 128))
    return A


def jittered_cholesky(A: np.ndarray) -> np.ndarray:
    """Return the factor of a semi-definite matrix, raising its diagonal as little as it takes."""
    diagonal = np.where(A.diagonal() > 0, A.diagonal(), 1.0)
    for jitter in (0, 1e-14, 1e-12, 1e-10, 1e-7, 1e-3):
        trial = A.copy()
        np.fill_diagonal(trial, diagonal * (1 + jitter))
        try:
            return cholesky(trial)
        except np.linalg.LinAlgError:
            continue
    raise ValueError("The features overflow, or are not finite. Scale them.")


def _substitute(factor: np.ndarray, rows: np.ndarray, transposed: bool) -> None:
    panels = slices(len(factor), _PANEL)
    for j in panels[::-1] if transposed else panels:
        checkpoint()
        if transposed and j.stop < len(factor):
            rows[:, j] -= rows[:, j.stop :] @ factor[j.stop :, j]
        elif j.start and not transposed:
            rows[:, j] -= rows[:, : j.start] @ factor[j, : j.start].T
        core.solve_rows(factor[j, j], rows[:, j], transposed)


def solve_lower(factor: np.ndarray, rows: np.ndarray, transposed: bool = False) -> np.ndarray:
    """Overwrite each row r (or one vector) with ``L^-1 r``, or ``L'^-1 r``, and return them."""
    matrix = np.atleast_2d(rows)
    parts = pieces(len(matrix), _FLOP * factor.size, 256)
    share(lambda i: _substitute(factor, matrix[i], transposed), parts)
    return rows


def solve_factored(factor: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return ``(L L')^-1 B``."""
    rows = solve_lower(factor, np.array(B.T, dtype=factor.dtype, order="C"))
    return solve_lower(factor, rows, transposed=True).T.astype(float, copy=False)


def inverse_diagonal(factor: np.ndarray) -> np.ndarray:
    """Return the diagonal of ``(L L')^-1``: the squared column norms of ``L^-1``."""
    n = len(factor)

    def norms(j: slice) -> np.ndarray:
        columns = np.eye(j.stop - j.start, n - j.start)
        _substitute(factor[j.start :, j.start :], columns, False)
        return np.einsum("ij,ij->i", columns, columns)

    return np.concatenate(share(norms, slices(n, _PANEL // 2 if n < 2048 else _PANEL)))
