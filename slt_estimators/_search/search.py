"""The search estimator."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self, cast

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from .._conformal.bands import Bands
from .._conformal.class_scores import all_classes
from .._conformal.sets import Sets
from .._families.blend import families_of
from .._machines.inputs import read_y
from .._meta.holdout import HoldOut
from .._meta.routing import holds_machine, is_routing, make_router, make_sample
from .._notebook import Summarised
from .._pipelines.wrappers import obstacle_to_contributions
from .._progress import CallbackSupportMixin, track, with_callbacks
from .._samples.sample import Params, Sample
from .._samples.splits import CV
from .._samples.subgroups import SubgroupsArgument
from .._typing import MatrixLike, Scorer, ScoringArgument, Seed
from .candidates.structure import ParamGrid
from .certification.certifier import uncertified
from .certification.refit import Calibrator, refit_winner
from .criteria.criteria import HELD_OUT
from .delegation import Delegate
from .parameters import check_parameters, check_refit, checked_index
from .ranking import diagnosis
from .ranking.blending import blend_of
from .ranking.results import Results, best_index, metric_names, rank, tabulate
from .records import CriterionArgument, Outcome
from .schedule import Ranking, Schedule
from .scoring import SINGLE, Scorers, by_name, lists_several, scoring_for
from .shapley import SampledShapley
from .summary import summary_of_search

#: The share of the rows that ``criterion="holdout"`` takes, as in ``train_test_split``.
_DEFAULT_HOLDOUT = 0.25


class SRMSearchCV(CallbackSupportMixin, Summarised, Delegate):
    """Choose a model by structural risk minimisation, and bound the winner's error.

    It reads like :class:`~sklearn.model_selection.GridSearchCV`, but needs one fit for each
    candidate where it can, and no grid for a kernel machine.

    Parameters
    ----------
    estimator : estimator or list of estimators, optional
        None means ``KernelSVC()``. A list holds competing families: all classifiers, or all
        regressors. See :doc:`/families`.
    param_grid : dict or list of dict, optional
        The structure, in the order of ``ParameterGrid``: ties go to the earlier candidate. None
        searches gamma, C or alpha, and epsilon of a kernel machine, in any units. The machine may
        be within pipelines and other wrappers. For a list of estimators, a list with a grid or None
        for each. There, an estimator that has no grid and is no machine competes as it is given.
    autotune : bool, default=False
        Within each point of ``param_grid``, search those of them that the point leaves out.
    criterion : str or callable, default="auto"
        How to rank: ``"span"``, ``"loo"``, ``"gcv"``, ``"fpe"``, ``"mdl"``, ``"vc"``,
        ``"rademacher"``, ``"pac_bayes"``, ``"compression"``, ``"holdout"``, ``"cv"``, or a function
        ``(fitted, X, y) -> risk``. ``"auto"`` takes ``"span"`` or ``"loo"`` where they are valid
        and affordable, and ``"cv"`` otherwise. It also guards a machine's search against outliers
        and copied rows, and prefers a much simpler candidate that is nearly as good.
    confidence_level : float, default=0.95
    validation_fraction : float, optional
        The share of the rows, or of the groups, to hold out for the certificate. The model returned
        is not fitted on them, unless rows in date order leave nothing to certify.
        ``criterion="holdout"`` also ranks on them, and defaults to 0.25.
    error_tolerance : float, optional
        A regressor's bound is on the chance of missing by more than this, in y's units. None
        chooses one, and reports it in ``risk_bound_``.
    capacity : callable, optional
        From a fitted candidate to its VC dimension, or a regressor's degrees of freedom. It is used
        to rank, but is not trusted for a certificate.
    cv : int, splitter or iterable, optional
        As in ``GridSearchCV``. Passing it makes ``"auto"`` use folds. None or a number keeps copied
        rows and groups together, and tests rows in date order on what follows.
    scoring : str, callable, list or dict, optional
        One metric or several, as in ``GridSearchCV``. The default is the estimator's own
        ``score``: accuracy for a classifier, and R2 or D2 for a regressor.
    n_jobs : int, optional
        How many kernels or folds to fit at once, through joblib.
    pre_dispatch : int or str, default="2*n_jobs"
        How many jobs joblib holds ready.
    refit : bool, str or callable, default=True
        Whether to fit and certify the winner. With several metrics, the name of the one to rank
        by. A function chooses the winner's index from ``cv_results_``.
    return_train_score : bool, default=False
        Whether ``cv_results_`` has the scores on the training rows.
    error_score : float or "raise", default=nan
        The score of a candidate that fails.
    random_state : int or RandomState, optional
        Draws the held-out rows, together with a hash of the data. None repeats one draw.
    verbose : int, default=0
        Whether to show progress.
    time_limit : float, optional
        Seconds for the whole of ``fit``, which it overruns by a fifth at most if it can fit 50 rows
        in that time. The search ranks and refits on fewer rows where it must, and always gives a
        model. Its result then depends on the machine's speed.
    blend : bool, default=False
        For a list of estimators, return a weighted mean of each family's best: of their
        predictions, or of their log odds. The weights are ``best_estimator_.weights_``.
    subgroups : str, int or list, optional
        The name or the position of a column of X. Intervals and sets then have their coverage among
        the rows of each of its values. Of several columns, each combination of values is a
        subgroup. See :doc:`/subgroups`.

    Attributes
    ----------
    best_estimator_, best_params_, best_index_, best_score_, scorer_, refit_time_
        As in ``GridSearchCV``. The score is an estimate, and optimistic for having been chosen.
    multimetric_, n_splits_, classes_, n_features_in_, feature_names_in_
        As in ``GridSearchCV``. A criterion without folds counts as one split.
    feature_importances_ : ndarray
        The winner's, if it has any.
    criterion_ : str or callable
        The criterion that was used.
    cv_results_ : dict
        ``GridSearchCV``'s columns, with ``structural_risk`` (the number minimised), its two terms
        ``empirical_risk`` and ``penalty``, ``capacity``, each candidate's ``criterion``, and
        ``n_rows``, the training rows that it was ranked on.
    risk_bound_ : RiskBound
        The certificate, or the reason that there is none.
    class_risk_bounds_ : dict
        With held-out rows, a bound on each class's error. These hold together.
    score_bound_ : float or None
        With held-out rows, a lower confidence bound on the score that was tuned: accuracy, balanced
        accuracy, precision, recall, F1 or ROC AUC.
    interval_is_certified_, set_is_certified_ : bool
        Whether the coverage of a regressor's `predict_interval`, or of a classifier's
        `predict_set`, is a theorem, or an estimate. It is false if no set can reach 90%.
    validation_indices_ : ndarray
        The rows that were held out.
    n_samples_fit_ : int or None
        How many rows the winner was fitted on. None if it was saved without that.

    See Also
    --------
    sklearn.model_selection.GridSearchCV : Ranks every candidate on folds.
    table_models : A list of estimators to compete on a raw table.
    slt_estimators.bounds.RiskBound : The fields of a certificate.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from slt_estimators import SRMSearchCV
    >>> search = SRMSearchCV().fit(*make_moons(200, noise=0.2, random_state=0))
    >>> search.criterion_, sorted(search.best_params_), search.risk_bound_.certified
    ('span', ['C', 'gamma'], True)
    """

    _private_state = ("_classes", "_columns", "_intervals", "_sets", "_shapley")

    def __init__(
        self,
        estimator: BaseEstimator | Sequence[BaseEstimator] | None = None,
        param_grid: ParamGrid | None = None,
        *,
        autotune: bool = False,
        criterion: CriterionArgument = "auto",
        confidence_level: float = 0.95,
        validation_fraction: float | None = None,
        error_tolerance: float | None = None,
        capacity: Callable[[BaseEstimator], float] | None = None,
        cv: CV = None,
        scoring: ScoringArgument = None,
        n_jobs: int | None = None,
        pre_dispatch: int | str = "2*n_jobs",
        refit: bool | str | Callable[[Results], int] = True,
        return_train_score: bool = False,
        error_score: float | str = np.nan,
        random_state: Seed = None,
        verbose: int = 0,
        time_limit: float | None = None,
        blend: bool = False,
        subgroups: SubgroupsArgument = None,
    ) -> None:
        self._keep_arguments(locals())

    def fit(self, X: MatrixLike, y: MatrixLike | None = None, **params: object) -> Self:
        """Run the search. If this fails or is interrupted, the estimator is as it was before.

        Parameters
        ----------
        X, y
            As the estimator takes them.
        **params
            Passed to the estimator's ``fit``. ``sample_weight`` also weights the scores, and
            ``groups`` gives grouped folds, and with held-out rows a certificate for a new group.
            With metadata routing enabled, each goes where it is requested.

        Returns
        -------
        self
        """
        check_parameters(self)
        with self._all_or_nothing():
            self._forget()
            for warning in self._fit(X, y, params):
                warnings.warn(warning, stacklevel=2)
        return self

    @with_callbacks
    def _fit(self, X: MatrixLike, y: MatrixLike | None, params: Params) -> list[Warning]:
        """Set the fitted attributes, and return what the user should be told."""
        began = time.time()
        holdout = self._hold_out(make_sample(self, self._base(), X, y, params))
        schedule = Schedule(self, self._base(), holdout, began)
        self.validation_indices_ = holdout.held
        self._columns = None
        self.score_bound_ = None
        with track(self, X, y, params.get("sample_weight")) as progress:
            ranking = schedule.rank(progress)
            found = [*holdout.warnings, *diagnosis.of_ranking(ranking.outcomes, ranking.plan)]
            winner = self._choose(ranking)
            if winner is not None and not callable(self.refit):
                found += diagnosis.of_edges(ranking.outcomes, winner, ranking.plan.context.metric)
            if winner is not None and self.refit:
                return found + self._refit(winner, ranking, schedule)
        bound = uncertified(
            self._base(), ranking.plan.context.terms, "refit=False returns no model."
        )
        self.risk_bound_ = holdout.with_scope(bound)
        return found

    def _hold_out(self, whole: Sample) -> HoldOut:
        fraction = self.validation_fraction
        if fraction is None and self.criterion == HELD_OUT.name:
            fraction = _DEFAULT_HOLDOUT
        return HoldOut.of(
            whole,
            self._base(),
            fraction,
            self.random_state,
            self.cv,
            self.param_grid,
            self.subgroups,
        )

    def _choose(self, ranking: Ranking) -> Outcome | None:
        """Set the table and the ``best_*`` attributes. Several metrics may leave no winner."""
        plan, outcomes = ranking.plan, ranking.outcomes
        self.criterion_ = ranking.criterion.argument
        if self.blend and not outcomes[0].estimates[0].is_late:
            outcomes = [*outcomes, blend_of(outcomes, plan)]
        metrics = metric_names(outcomes, self.scoring)
        self.multimetric_ = lists_several(self.scoring) or metrics != [SINGLE]
        if self.multimetric_:
            check_refit(self, metrics)
        ranks = rank(outcomes, plan.prefers_simpler)
        self.cv_results_ = tabulate(outcomes, ranks, plan.context, plan.holdout.training.n)
        self.n_splits_ = len(outcomes[0].estimates)
        if self.multimetric_ and not self.refit:
            return None
        if callable(self.refit):
            self.best_index_ = checked_index(self.refit(self.cv_results_), len(outcomes))
        else:
            self.best_index_ = best_index(outcomes, ranks)
            metric = self.refit if self.multimetric_ else SINGLE
            self.best_score_ = float(
                np.asarray(self.cv_results_[f"mean_test_{metric}"])[self.best_index_]
            )
        winner = outcomes[self.best_index_]
        self.best_params_ = winner.candidate.shown_params
        return winner

    def _refit(self, winner: Outcome, ranking: Ranking, schedule: Schedule) -> list[Warning]:
        calibrator = Calibrator(winner, ranking.plan.holdout, self.cv)
        model = schedule.refit(
            ranking, partial(refit_winner, winner, ranking, schedule, calibrator)
        )
        holdout = model.holdout
        self.refit_time_ = model.seconds
        self.n_samples_fit_: int | None = holdout.training.n
        self.best_estimator_ = model.estimator
        self.best_params_ = model.params
        self.risk_bound_ = holdout.with_scope(model.certificate.bound)
        self.class_risk_bounds_ = {
            label: holdout.with_scope(bound)
            for label, bound in model.certificate.class_bounds.items()
        }
        self.score_bound_ = model.certificate.score_bound
        self._adopt_feature_names()
        if holdout.whole.pairwise and len(holdout.kept) < holdout.whole.n:
            self._columns = holdout.kept
        if obstacle_to_contributions(model.estimator) and not holdout.whole.pairwise:
            with suppress(ValueError):  # sparse rows, texts and images are no table
                self._shapley = SampledShapley(holdout.training)
        if is_regressor(self):
            self._intervals = cast(Bands | str, model.conformal)
            self.interval_is_certified_ = model.is_certified
        elif is_classifier(self):
            if holdout.whole.has_one_target and hasattr(model.estimator, "classes_"):
                classes = all_classes(model.estimator, holdout.whole)
                if len(classes) > len(model.estimator.classes_):
                    self._classes = classes
            self._sets = cast(Sets | str, model.conformal)
            self.set_is_certified_ = model.is_certified
        units = holdout.whole.units
        if units.is_guessed_series and self.validation_fraction:
            return [*model.warnings, UserWarning(f"Nothing is certified: {units.obstacle}")]
        return model.warnings

    @property
    def scorer_(self) -> Scorer | dict[str, Scorer]:
        """The scorer that ``scoring`` stands for, or for several a dict of them."""
        check_is_fitted(self, "cv_results_")
        estimator = getattr(self, "best_estimator_", self._base())
        named = by_name(scoring_for(self._base(), self.scoring))
        scorers = {name: check_scoring(estimator, each) for name, each in named.items()}
        return scorers if lists_several(self.scoring) else scorers[SINGLE]

    def score(self, X: MatrixLike, y: MatrixLike | None = None, **params: object) -> float:
        """Return the winner's score by ``scoring``, or by the metric that ``refit`` names."""
        if not self.refit:
            raise AttributeError("score is available only after refitting; got `refit=False`.")
        X = self._for_winner(X)
        if is_routing():
            params = process_routing(self, "score", **params).scorer["score"]
        if y is not None and holds_machine(self._base()):
            y = read_y(y)
        scorers = Scorers(scoring_for(self._base(), self.scoring))
        scores = scorers(self.best_estimator_, Sample(X, y, score_params=params))
        return scores.get(str(self.refit), next(iter(scores.values())))

    def get_metadata_routing(self) -> MetadataRouter:
        """Route metadata to the estimator's ``fit``, the scorer and the splitter."""
        to_scorer = MethodMapping().add(caller="fit", callee="score")
        to_scorer.add(caller="score", callee="score")
        router = make_router(type(self).__name__, self._base(), self.cv)
        first, *_ = families_of(self._base())  # its request for a score stands for a whole list's
        return router.add(scorer=check_scoring(first, self.scoring), method_mapping=to_scorer)

    def _summary(self) -> dict[str, str]:
        return summary_of_search(self) if hasattr(self, "cv_results_") else {}
