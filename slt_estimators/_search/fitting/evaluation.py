"""Evaluate a round of candidates, one job for each path and fold."""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass, field, replace

import numpy as np

from ..._conformal.scores import marks_kept_rows
from ..._jobs import Failure, Jobs
from ..._lazy import cached_property
from ..._progress import Progress
from ..._runtime.stop import Stopped
from ..._samples.sample import Sample, Split, as_columns
from ..candidates.structure import group_into_paths, likeliest_first
from ..criteria.criteria import FOLDS
from ..plan import Plan
from ..records import Candidate, Context, Criterion, Estimate, Fit, Outcome
from .paths import SharedKernel, fit_path, has_one_kernel


@dataclass(frozen=True)
class JobInputs:
    """What every job reads: the rows to train on, and those that are held out."""

    training: Sample
    validation: Sample | None
    context: Context


class _Ticker:
    """Reports progress from inside a job. In another process it does nothing."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress
        self.count = 0

    def tick(self) -> None:
        self.count += 1
        if self.progress is not None:
            self.progress.finished("candidate")

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Ticker, ()


@dataclass(frozen=True)
class _Job:
    path: list[Candidate]
    criterion: Criterion
    fold: Split | None
    kernel: SharedKernel | None
    #: The rows that all the folds together leave out, or 0 if there are no folds.
    n_left_out: int
    ticker: _Ticker = field(default_factory=_Ticker)


def _run_job(inputs: JobInputs, job: _Job) -> list[Estimate]:
    training = inputs.training
    test = inputs.validation
    if job.fold is not None:
        training, test = training.divide(job.fold)
    context = inputs.context
    rows = np.arange(training.n) if job.fold is None else job.fold[1]
    is_kept = marks_kept_rows(rows, job.n_left_out or training.n)

    kept_rows = rows[is_kept]

    def kept(values: np.ndarray | None, is_wanted: bool = True) -> np.ndarray | None:
        return as_columns(values)[is_kept] if values is not None and is_wanted else None

    def visit(fit: Fit) -> Estimate:
        began = time.perf_counter()
        found = job.criterion.estimate(fit, context, test)
        wants_predictions = context.wants_predictions and job.criterion.leaves_rows_out
        found = replace(
            found,
            predictions=kept(found.predictions, wants_predictions),
            responses=kept(found.responses),
            rows=kept_rows,
            fit_seconds=fit.seconds,
            score_seconds=time.perf_counter() - began,
        )
        job.ticker.tick()
        if fit.solution is None:
            return found
        return replace(found, converged=fit.solution.converged, amplitude=fit.solution.amplitude)

    origin = (job.kernel, job.fold[0]) if job.kernel and job.fold else None
    results = fit_path(job.path, training, visit, job.criterion.reads_leave_one_out, origin)
    return [_failed(each, context) if isinstance(each, Exception) else each for each in results]


def _failed(error: Exception, context: Context) -> Estimate:
    error_score = context.metric.scorers.error_score
    if isinstance(error_score, str):
        raise error
    return Estimate(context.metric.risk_of(error_score), {}, failure=Failure.of(error))


@dataclass
class CandidateRunner:
    """Runs rounds of candidates on the workers."""

    jobs: Jobs[JobInputs]
    plan: Plan
    progress: Progress
    n_proposed: int = 0

    @cached_property
    def folds(self) -> list[Split]:
        return self.plan.make_folds()

    def evaluate(
        self, candidates: list[Candidate], criterion: Criterion, which_folds: slice = slice(None)
    ) -> list[Outcome]:
        """Return the candidates' outcomes in order; only some, if the search is stopped."""
        self.n_proposed += len(candidates)
        self.progress.set_total(self.n_proposed)
        folds: list[Split | None] = [*self.folds[which_folds]] if criterion.uses_folds else [None]
        n_tested = sum(len(test) for _, test in self.folds) if criterion.uses_folds else 0
        training = self.plan.holdout.training
        n_left_out = min(n_tested, training.n)
        paths = group_into_paths(candidates)
        if self.plan.keeps_partial:
            paths = likeliest_first(paths, candidates)
        elif self.jobs.in_parallel and self.progress.callbacks is None:
            paths.reverse()  # later kernels tend to take longer, and should not wait
        tickers = [_Ticker(self.progress) for _ in paths]
        jobs = []
        for positions, ticker in zip(paths, tickers, strict=True):
            path = [candidates[i] for i in positions]
            is_shared = len(folds) > 1 and has_one_kernel(path[0].layers, training)
            kernel = SharedKernel(training, len(folds)) if is_shared else None
            jobs += [_Job(path, criterion, fold, kernel, n_left_out) for fold in folds[:-1]]
            jobs.append(_Job(path, criterion, folds[-1], kernel, n_left_out, ticker))

        results = self.jobs.map(_run_job, jobs)
        outcomes = {}
        for positions, ticker in zip(paths, tickers, strict=True):
            try:
                by_fold = list(itertools.islice(results, len(folds)))
            except Stopped:
                if not self.plan.keeps_partial:
                    raise
                self.progress.stopped = True
                break
            for position, estimates in zip(positions, zip(*by_fold, strict=True), strict=True):
                used = FOLDS if estimates[0].by_folds else criterion
                outcomes[position] = Outcome(candidates[position], used, list(estimates))
            while ticker.count < len(positions):
                ticker.tick()
            if self.progress.stopped:
                break
        else:
            next(results, None)  # lets joblib wind up
        return [outcomes[position] for position in sorted(outcomes)]
