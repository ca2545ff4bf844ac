"""Group the candidates that can share one problem into *paths*."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ..._checks import is_number
from ..._machines.spec import MachineSpec
from ..records.candidate import Candidate


def _path_key(candidate: Candidate, spec: MachineSpec) -> Hashable:
    """What candidates must have in common to share a problem."""
    varied = {candidate.layers.prefix + name for name in spec.path}
    return candidate.family, frozenset(
        (name, (type(value), value) if isinstance(value, str | int | float) else id(value))
        for name, value in candidate.params.items()
        if name not in varied
    )


def _complexity(candidate: Candidate) -> list[float]:
    spec = candidate.spec
    signs = {} if spec is None else spec.path
    values = [getattr(candidate.layers.model, name) for name in signs]
    return [s * v if is_number(v) else 0 for s, v in zip(signs.values(), values, strict=True)]


def group_into_paths(candidates: list[Candidate]) -> list[list[int]]:
    """Return the positions of the candidates in each path, ordered for warm starts."""
    paths: dict[Hashable, list[int]] = {}
    for position, candidate in enumerate(candidates):
        spec = candidate.spec
        key = position if spec is None else _path_key(candidate, spec)
        paths.setdefault(key, []).append(position)
    return [sorted(path, key=lambda i: _complexity(candidates[i])) for path in paths.values()]


def likeliest_first(paths: list[list[int]], candidates: list[Candidate]) -> list[list[int]]:
    """Order the paths from the middle of each numeric parameter's values outwards."""
    distances = np.zeros(len(candidates))
    for name in {name for each in candidates for name in each.params}:
        values = [each.params.get(name) for each in candidates]
        ordered = sorted({value for value in values if is_number(value)})
        middle = (len(ordered) - 1) / 2
        offsets = {value: abs(place - middle) for place, value in enumerate(ordered)}
        distances += [offsets[value] if is_number(value) else 0 for value in values]
    return sorted(paths, key=lambda path: distances[path].min())
