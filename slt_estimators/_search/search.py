"""The search estimator."""

from __future__ import annotations

import time
import warnings
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, process_routing

from .._callbacks import CallbackSupportMixin, with_callbacks
from .._certificates.premises import Fact
from .._certificates.theorems import Terms
from .._checks import (
    check_flag,
    check_fraction,
    check_integer,
    check_jobs_and_verbosity,
    check_option,
    check_positive,
    invalid_parameter,
)
from .._machines.spec import SQUARED
from .._progress import Progress, track
from .._runtime.jobs import Jobs
from .certificate import Certifier, facts_of_rows, uncertified
from .choice import CriterionChoice
from .criteria import CRITERIA, Context
from .delegation import Delegate
from .evaluation import CandidateRunner, Outcome, Shared
from .paths import Fit, fit_path
from .results import best_index, comparable_risks, tabulate, warn_of_trouble
from .routing import is_routing, make_router, make_sample
from .sample import Sample, as_columns, draw_holdout, make_folds
from .scoring import Scoring
from .structure import Grid, Lattice, Structure

_DEFAULT_HOLDOUT = 0.25


class SRMSearchCV(CallbackSupportMixin, Delegate):
    """Choose a model by structural risk minimisation, and bound the winner's error.

    It reads like :class:`~sklearn.model_selection.GridSearchCV`, but needs one fit for each
    candidate where it can, and no grid for a kernel machine.

    Parameters
    ----------
    estimator : estimator, optional
        None means ``KernelSVC()``.
    param_grid : dict or list of dict, optional
        The structure, in the order of ``ParameterGrid``: ties go to the earlier candidate. None
        searches gamma, C or alpha, and epsilon of a kernel machine, in any units. The machine may
        be last in a pipeline, or inside ``TransformedTargetRegressor``.
    criterion : str or callable, default="auto"
        How to rank: ``"span"``, ``"loo"``, ``"gcv"``, ``"fpe"``, ``"mdl"``, ``"vc"``,
        ``"rademacher"``, ``"pac_bayes"``, ``"compression"``, ``"holdout"``, ``"cv"``, or a function
        ``(fitted, X, y) -> risk``. ``"auto"`` takes ``"span"`` or ``"loo"`` where they are valid
        and affordable, and ``"cv"`` otherwise.
    confidence_level : float, default=0.95
    validation_fraction : float, optional
        The share of the rows to hold out for the certificate. The model returned is never fitted on
        them. ``criterion="holdout"`` also ranks on them, and defaults to 0.25.
    error_tolerance : float, optional
        A regressor's bound is on the chance of missing by more than this, in y's units. None
        chooses one, and reports it in ``risk_bound_``.
    capacity : callable, optional
        From a fitted candidate to its VC dimension, or a regressor's degrees of freedom. It is used
        to rank, but is not trusted for a certificate.
    cv : int, splitter or iterable, optional
        As in ``GridSearchCV``. Passing it makes ``"auto"`` use folds.
    scoring : str or callable, optional
        One scorer. The default is accuracy or R2.
    n_jobs : int, optional
        How many kernels or folds to fit at once, through joblib.
    refit : bool, default=True
        Whether to fit and certify the winner.
    error_score : float or "raise", default=nan
        The score of a candidate that fails.
    random_state : int or RandomState, optional
        Draws the held-out rows. None makes the same draw each time.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    best_estimator_, best_params_, best_index_, best_score_, scorer_, refit_time_
        As in ``GridSearchCV``. The score is an estimate, and optimistic for having been chosen.
    criterion_ : str or callable
        The criterion that was used.
    cv_results_ : dict
        ``GridSearchCV``'s columns, with ``structural_risk`` (the number minimised), its two terms
        ``empirical_risk`` and ``penalty``, ``capacity``, and each candidate's ``criterion``.
    risk_bound_ : RiskBound
        The certificate, or the reason that there is none.
    class_risk_bounds_ : dict
        With held-out rows, a bound on each class's error. These hold together.
    validation_indices_ : ndarray
        The rows that were held out.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from slt_estimators import SRMSearchCV
    >>> search = SRMSearchCV().fit(*load_iris(return_X_y=True))
    >>> search.criterion_, sorted(search.best_params_), search.risk_bound_.certified
    ('span', ['C', 'gamma'], True)
    """

    _private_state = ("_columns",)

    def __init__(
        self,
        estimator: Any = None,
        param_grid: Any = None,
        *,
        criterion: Any = "auto",
        confidence_level: float = 0.95,
        validation_fraction: float | None = None,
        error_tolerance: float | None = None,
        capacity: Any = None,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool = True,
        error_score: Any = np.nan,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.criterion = criterion
        self.confidence_level = confidence_level
        self.validation_fraction = validation_fraction
        self.error_tolerance = error_tolerance
        self.capacity = capacity
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.error_score = error_score
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search. If this fails or is interrupted, the estimator is as it was before.

        Parameters
        ----------
        X, y
            As the estimator takes them.
        **params
            Passed to the estimator's ``fit``. ``sample_weight`` also weights the scores, and
            ``groups`` gives grouped folds and a grouped hold-out. With metadata routing enabled,
            each goes where it is requested.

        Returns
        -------
        self
        """
        self._check_parameters()
        with self._all_or_nothing():
            self._forget()
            self._fit(X, y, params)
        return self

    def _check_parameters(self) -> None:
        if not hasattr(self._base(), "fit") or isinstance(self.estimator, type):
            raise invalid_parameter("estimator", self.estimator, "an estimator object, or None")
        if not callable(self.criterion):
            check_option("criterion", self.criterion, ["auto", *CRITERIA])
        check_fraction("confidence_level", self.confidence_level)
        if self.validation_fraction is not None:
            check_fraction("validation_fraction", self.validation_fraction)
        if self.error_tolerance is not None:
            check_positive("error_tolerance", self.error_tolerance)
        if not (self.capacity is None or callable(self.capacity)):
            raise invalid_parameter(
                "capacity", self.capacity, "a function of a fitted model, or None"
            )
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise invalid_parameter("error_score", self.error_score, "a number or 'raise'")
        if isinstance(self.cv, str) or not (
            self.cv is None or hasattr(self.cv, "split") or np.iterable(self.cv)
        ):
            check_integer("cv", self.cv, 2)
        check_flag("refit", self.refit)
        check_jobs_and_verbosity(self.n_jobs, self.verbose)

    @with_callbacks
    def _fit(self, X: Any, y: Any, params: dict[str, Any]) -> None:
        whole = make_sample(self, X, y, params)
        kept, shared = self._hold_out(whole)
        with track(self, X, y) as progress:
            outcomes = self._rank(whole, kept, shared, progress)
            self.best_index_ = best_index(outcomes)
            warn_of_trouble(outcomes, is_classifier(self), self.param_grid is not None)
            self.cv_results_ = tabulate(outcomes)
            winner = outcomes[self.best_index_]
            self.best_params_ = winner.candidate.params
            self.best_score_ = winner.mean("score")
            if self.refit:
                self._refit(winner, shared, list(facts_of_rows(whole, self.cv)))
            else:
                reason = "refit=False returns no model."
                self.risk_bound_ = uncertified(self._base(), shared.context.terms, reason)

    def _hold_out(self, whole: Sample) -> tuple[np.ndarray, Shared]:
        fraction = self.validation_fraction or (
            _DEFAULT_HOLDOUT if self.criterion == "holdout" else None
        )
        kept = np.arange(whole.n)
        held = np.arange(0)
        training = whole
        validation = None
        if fraction is not None:
            kept, held = draw_holdout(whole, fraction, self.cv, self.random_state)
            training, validation = whole.divide((kept, held))
        self.validation_indices_ = held
        self._columns = kept if whole.pairwise and len(held) else None
        scoring = Scoring.of(self.scoring, self._base(), training)
        spread = 1.0
        if is_regressor(self) and training.weight.any():
            spread = SQUARED.baseline(as_columns(training.y), training.weight) ** 0.5 or 1.0
        terms = Terms(self.confidence_level, self.error_tolerance, spread / 2)
        context = Context(scoring, terms, self.capacity, scoring.reads_predictions_only(training))
        return kept, Shared(training, validation, context)

    def _rank(
        self, whole: Sample, kept: np.ndarray, shared: Shared, progress: Progress
    ) -> list[Outcome]:
        structure: Structure
        if self.param_grid is None:
            structure = Lattice(self._base(), shared.training)
        else:
            structure = Grid(self._base(), self.param_grid)
        criterion = CriterionChoice(
            structure.examples, shared.training, self.cv, shared.context
        ).choose(self.criterion)
        machines = [candidate.layers.machine for candidate in structure.examples]
        compiled = all(
            machine is not None and not machine._kernel_argument().is_users_code
            for machine in machines
        )
        with Jobs(shared, self.n_jobs, "threads" if compiled else "processes") as jobs:
            folds = partial(make_folds, self.cv, whole, kept, is_classifier(self))
            runner = CandidateRunner(jobs, shared.context, folds, self.error_score, progress)
            candidates = structure.first_round(criterion)
            outcomes = runner.evaluate(candidates, criterion)
            if (
                self.criterion == "auto"
                and criterion != "cv"
                and all(o.criterion == "cv" for o in outcomes)
            ):
                criterion = (
                    "cv"  # no candidate has spans, so none needs a score that matches theirs
                )
                outcomes = runner.evaluate(candidates, criterion)
            while not progress.stopped and (
                more := structure.next_round(comparable_risks(outcomes))
            ):
                outcomes += runner.evaluate(more, criterion)
        self.criterion_ = criterion
        return outcomes

    def _refit(self, winner: Outcome, shared: Shared, row_facts: list[Fact]) -> None:
        terms = shared.context.terms
        risk = winner.mean("risk")
        # Neither a risk from the held-out rows nor a bound may set the tolerance.
        if (
            winner.criterion in ("span", "loo", "cv")
            and shared.context.scoring.is_plain
            and 0 < risk < np.inf
        ):
            terms = replace(terms, typical_miss=2 * risk**0.5)
        certifier = Certifier(terms, self.criterion_, shared.validation, row_facts)

        def keep(fit: Fit) -> list[Warning]:
            certificate = certifier.certify(fit)
            self.best_estimator_ = certificate.fit.estimator
            self.risk_bound_ = certificate.bound
            self.class_risk_bounds_ = certificate.class_bounds
            return fit.warnings()

        start = time.perf_counter()
        (notes,) = fit_path([winner.candidate], shared.training, keep)
        self.refit_time_ = time.perf_counter() - start
        if isinstance(notes, Exception):
            raise notes
        for note in notes:
            warnings.warn(note, stacklevel=5)

    @property
    def scorer_(self) -> Any:
        """The scorer that ``scoring`` stands for."""
        return check_scoring(self.best_estimator_, self.scoring)

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Return the winner's score on these rows, by ``scoring``."""
        X = self._for_winner(X)
        if is_routing():
            params = process_routing(self, "score", **params).scorer["score"]
        return self.scorer_(self.best_estimator_, X, y, **params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata to the estimator's ``fit``, the scorer and the splitter."""
        return make_router(self)
