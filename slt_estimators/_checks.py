"""Checks of single parameters. Each error gives the name, the value and what is accepted."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np


def invalid_parameter(name: str, value: object, expected: str) -> ValueError:
    """Return the error for a bad parameter."""
    return ValueError(f"{name} must be {expected}; got {value!r}.")


def is_number(value: object) -> TypeGuard[float]:
    """Whether this is a finite real number, and not a boolean."""
    return (
        isinstance(value, (float, int, Real)) and type(value) is not bool and math.isfinite(value)
    )


def is_integer(value: object) -> TypeGuard[int]:
    """Whether this has an integer type, and is not a boolean."""
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)


def check_number(name: str, value: object) -> None:
    if not is_number(value):
        raise invalid_parameter(name, value, "a finite number")


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    if not (is_number(value) and (value >= 0 if or_zero else value > 0)):
        raise invalid_parameter(name, value, f"a finite number {'>=' if or_zero else '>'} 0")


def check_fraction(name: str, value: object) -> None:
    if not (is_number(value) and 0 < value < 1):
        raise invalid_parameter(name, value, "a number strictly between 0 and 1")


def check_nu(value: object) -> None:
    if not (is_number(value) and 0 < value <= 1):
        raise invalid_parameter("nu", value, "a number in (0, 1]")


def check_integer(name: str, value: object, least: int) -> None:
    if not (is_number(value) and value == int(value) and value >= least):
        raise invalid_parameter(name, value, f"an integer >= {least}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise invalid_parameter(name, value, "True or False")


def check_option(name: str, value: object, options: Collection[str]) -> None:
    if not (isinstance(value, str) and value in options):
        raise invalid_parameter(name, value, "one of " + ", ".join(map(repr, options)))


def check_jobs_and_verbosity(n_jobs: object, verbose: object) -> None:
    if n_jobs is not None and (not is_integer(n_jobs) or n_jobs == 0):
        raise invalid_parameter("n_jobs", n_jobs, "None or a non-zero integer")
    if not isinstance(verbose, bool | np.bool_):
        check_integer("verbose", verbose, 0)
