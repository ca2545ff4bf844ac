"""The parts of the machines' docstrings that they all share."""

from __future__ import annotations

from typing import TypeVar

Class = TypeVar("Class", bound=type)

KERNEL_PARAMETERS = """\
kernel : str, Kernel or callable, default="rbf"
        A name from :func:`~slt_estimators.kernels.available_kernels`, ``"precomputed"``, a
        :class:`~slt_estimators.kernels.Kernel`, a function ``k(A, B)`` of two matrices, or a
        kernel from ``sklearn.gaussian_process.kernels``. ``"learned"`` learns one from a raw table.
    gamma : {"scale", "auto", "variance"}, float or array-like, default="scale"
        For a named kernel. ``"scale"`` is ``1 / (n_features * X.var())``, ``"auto"`` is
        ``1 / n_features``, and ``"variance"`` is one over the sum of the columns' variances. Sample
        weights count. ``"rbf"`` also takes one value for each feature.
    degree : int, default=3
        For ``"poly"``.
    coef0 : float, default=0.0
        For ``"poly"`` and ``"sigmoid"``.
    lam : float, optional
        The weight of ``norm(f)^2`` relative to the mean loss. It replaces ``C = 1 / (2 lam W)`` or
        ``alpha = lam W``, where W is the sum of the sample weights.
    max_norm : float, optional
        Minimise the mean loss subject to ``norm(f) <= max_norm``, in place of a penalty.
    fit_intercept : bool, default=True
        Whether f has an unpenalised intercept.
    n_centers : "auto", None, int or array-like of int, default="auto_if_learned"
        Restrict f to the kernel functions of this many distinct rows, or of the rows named.
        ``"auto"`` is exact while that is affordable, and then takes time linear in the rows. None
        is always exact. The default is ``"auto"`` with ``kernel="learned"``, and otherwise None."""

RUN_TIME_PARAMETERS = """\
cache_size : float, default=1024
        A ceiling on working memory, in MB.
    n_jobs : int, optional
        Threads. None follows the BLAS and OpenMP limits in force, and -1 takes every core.
    warm_start : bool, default=False
        Whether an exact fit on the same rows starts from the last one. It has no effect on kernel
        ridge regression, which is a linear system.
    random_state : int or RandomState, optional
        Draws the centres, and the rows that a kernel is learned on. None repeats one draw.
    verbose : int, default=0
        Whether to show progress."""

COMMON_ATTRIBUTES = """\
kernel_ : Kernel
        The kernel, with gamma worked out.
    lam_, rkhs_norm_, empirical_risk_, objective_ : float or ndarray
        The terms of ``objective_ = empirical_risk_ + lam_ * rkhs_norm_**2``, where the risk is the
        weighted mean of the machine's own loss. Arrays for several class pairs or targets.
    coef_ : ndarray
        With a linear kernel only: the weight of each feature.
    n_centers_ : int or None
        The number of centres, or None for a fit without any.
    n_leaves_ : int
        The number of leaves that ``n_centers="auto"`` added. They are not in ``dual_coef_``.
    feature_importances_ : ndarray of shape (n_features_in_,)
        With a learned kernel only.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set if X had column names."""


_PARTS = {
    "<kernel parameters>": KERNEL_PARAMETERS,
    "<run-time parameters>": RUN_TIME_PARAMETERS,
    "<common attributes>": COMMON_ATTRIBUTES,
}


def documented(cls: Class) -> Class:
    """Fill in the shared parts, each at its marker."""
    if cls.__doc__:
        is_indented = "\n    Parameters" in cls.__doc__  # Python 3.13 strips the indentation
        for marker, text in _PARTS.items():
            part = text if is_indented else text.replace("\n    ", "\n")
            cls.__doc__ = cls.__doc__.replace(marker, part)
    return cls
