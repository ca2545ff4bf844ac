"""A fitted network as a linear smoother: its basis functions, and its predictive spread.

A fitted model keeps no factor of its Gram matrix, so each call solves the system again.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._gram import blocks
from .._gram.evaluators import bind
from .._gram.linalg import solve_factored
from .._gram.memory import budget_of, require_result
from .._gram.threads import slices
from .._progress import Progress
from .._solvers.feature_ridge import FeatureRidge, MomentRidge
from ..kernels._rows import dense
from .network_task import exact_solver


def _exact(
    model: Any, X: Any, alpha: float, want_basis: bool
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield each chunk's basis functions, or the variance of f there for a prior of amplitude 1."""
    system, budget = model._system, budget_of(model.cache_size)
    rows = np.flatnonzero(system["sample_weight"])
    weight, intercept = system["sample_weight"][rows], system["intercept"]
    evaluator, points = bind(model.kernel_, model._basis()[rows], centre=intercept)
    solver = exact_solver(
        evaluator, points, np.zeros((len(rows), 1)), weight, intercept, budget, Progress()
    )
    parts = slices(X.shape[0], max(budget / 16 / (8 * len(rows)) / 8, 8))
    if isinstance(solver, FeatureRidge):
        factor = solver.factor(alpha)
        for part in parts:
            block = dense(evaluator.prepare(X[part]).matrix())
            if not want_basis:
                yield part, alpha * solver.leverage(factor, block)
                continue
            slopes = solve_factored(factor, (block - solver.origin).T)
            hat = solver.features.values(slopes) - solver.origin @ slopes + intercept / weight.sum()
            yield part, hat.T * weight
        return
    inverse = solver.inverse(alpha, model._stopping(Progress()), system["indefinite"])
    for part in parts:
        chunk = evaluator.prepare(X[part])
        basis, explained = solver.smoother(inverse, blocks.block(evaluator, points, chunk))
        yield part, basis.T if want_basis else evaluator.diagonal(chunk) - explained


def _on_centres(model: Any, X: Any, alpha: float) -> Iterator[tuple[slice, np.ndarray]]:
    """What the centres do not span keeps its prior variance, so the spread grows far from them."""
    rows, budget = np.arange(X.shape[0]), budget_of(model.cache_size)
    features = model._centres().features(model.kernel_, model._basis(), X, rows, budget)
    solver = MomentRidge(model._moments(), model._system["intercept"])
    factor = solver.factor(alpha)
    for part, block in features.stream():
        chunk = features.evaluator.prepare(X[part])
        unspanned = features.evaluator.diagonal(chunk) - np.einsum("ij,ij->i", block, block)
        yield part, alpha * solver.leverage(factor, block) + unspanned


def basis_functions(model: Any, X: Any) -> np.ndarray:
    alphas, weight = np.unique(model._system["alpha"]), model._system["sample_weight"]
    if len(alphas) > 1:
        raise ValueError("The targets have different alphas, and so different basis functions.")
    require_result(8 * X.shape[0] * len(weight), "basis_functions(X)", "Pass fewer rows at a time.")
    result = np.zeros((X.shape[0], len(weight)))
    for part, basis in _exact(model, X, alphas[0], want_basis=True):
        result[part, weight > 0] = basis
    return result


def predictive_std(model: Any, X: Any) -> np.ndarray:
    """Return ``sqrt(s2 (var f(x) + alpha))``, with s2 the amplitude of greatest likelihood."""
    system = model._system
    if "moments" in system:
        count, total = system["moments"]["n_rows"], system["moments"]["weight"]
    else:
        count, total = np.count_nonzero(system["sample_weight"]), system["sample_weight"].sum()
    alphas, result = system["alpha"], np.empty((X.shape[0], len(system["alpha"])))
    for alpha in np.unique(alphas):
        floored = max(alpha, 1e-100)
        chunks = (
            _on_centres(model, X, floored)
            if "moments" in system
            else _exact(model, X, floored, False)
        )
        for part, variance in chunks:
            result[part, alphas == alpha] = (variance.clip(0) + floored)[:, None] / floored
    noise = model.objective_ * total / max(max(total, count) - system["intercept"], 1)
    return np.sqrt(noise * result)
