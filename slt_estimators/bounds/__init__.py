"""Risk bounds and capacities, as plain functions.

A bound holds with probability ``confidence_level`` over a sample of independent, identically
distributed rows, provided that the kernel, the class of models and the loss were fixed before the
sample was seen. These functions cannot check that: `~slt_estimators.SRMSearchCV` does what can be
done. ``n_candidates`` is the number of models that could have been chosen, or the reciprocal of
this one's prior weight.
"""

from ._capacities import (
    enclosing_radius,
    linear_vc_dimension,
    polynomial_vc_dimension,
    radius_margin_dimension,
    relu_log_growth,
    tree_log_growth,
)
from ._holdout import holdout_bound, holdout_loss_bound
from ._kernel_bounds import (
    compression_bound,
    pac_bayes_bound,
    pac_bayes_regression_bound,
    rademacher_bound,
    rademacher_regression_bound,
)
from ._result import RiskBound
from ._vc import bounded_loss_bound, regression_factor, vc_bound

__all__ = [
    "RiskBound",
    "bounded_loss_bound",
    "compression_bound",
    "enclosing_radius",
    "holdout_bound",
    "holdout_loss_bound",
    "linear_vc_dimension",
    "pac_bayes_bound",
    "pac_bayes_regression_bound",
    "polynomial_vc_dimension",
    "rademacher_bound",
    "rademacher_regression_bound",
    "radius_margin_dimension",
    "regression_factor",
    "relu_log_growth",
    "tree_log_growth",
    "vc_bound",
]
