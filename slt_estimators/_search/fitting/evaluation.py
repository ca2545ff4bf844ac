"""Evaluate a round of candidates, one job for each path and fold."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ..._conformal.residuals import Predicted
from ..._jobs import Failure, Jobs
from ..._lazy import cached_property
from ..._meta.sample import Sample, Split
from ..._progress import Progress
from ..._runtime.stop import Stopped
from ..candidates.paths import group_into_paths, likeliest_first
from ..criteria.criteria import FOLDS
from ..records.candidate import Candidate
from ..records.estimate import Context, Criterion, Estimate
from ..records.fit import Fit
from ..records.outcome import Outcome, Trial
from .paths import fit_path
from .sharing import SharedKernel, has_one_kernel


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


def _run_job(inputs: JobInputs, job: _Job) -> list[Trial]:
    training = inputs.training
    test = inputs.validation
    if job.fold is not None:
        training, test = training.divide(job.fold)
    context = inputs.context

    def some_of(values: np.ndarray) -> Predicted:
        rows = np.arange(training.n) if job.fold is None else job.fold[1]
        return Predicted.some_of(rows, values, job.n_left_out or training.n)

    def visit(fit: Fit) -> Trial:
        began = time.perf_counter()
        found = job.criterion.estimate(fit, context, test)
        estimate = replace(found, predictions=None, responses=None)
        trial = Trial(estimate, fit.seconds, time.perf_counter() - began)
        is_kept = context.wants_predictions and job.criterion.leaves_rows_out
        if is_kept and found.predictions is not None:
            trial = replace(trial, left_out=(some_of(found.predictions),))
        if found.responses is not None:
            trial = replace(trial, responses=some_of(found.responses))
        job.ticker.tick()
        if fit.solution is None:
            return trial
        return replace(trial, converged=fit.solution.converged, amplitude=fit.solution.amplitude)

    origin = (job.kernel, job.fold[0]) if job.kernel and job.fold else None
    results = fit_path(job.path, training, visit, job.criterion.reads_leave_one_out, origin)
    return [_failed(each, context) if isinstance(each, Exception) else each for each in results]


def _failed(error: Exception, context: Context) -> Trial:
    error_score = context.metric.scorers.error_score
    if isinstance(error_score, str):
        raise error
    return Trial(Estimate(context.metric.risk_of(error_score), {}), failure=Failure.of(error))


@dataclass
class CandidateRunner:
    """Runs rounds of candidates on the workers."""

    jobs: Jobs[JobInputs]
    training: Sample
    make_folds: Callable[[], list[Split]]
    progress: Progress
    keeps_partial: bool = False
    n_proposed: int = 0

    @cached_property
    def folds(self) -> list[Split]:
        return self.make_folds()

    def _shared_kernel(self, candidate: Candidate, n_folds: int) -> SharedKernel | None:
        if n_folds > 1 and has_one_kernel(candidate.layers, self.training):
            return SharedKernel(self.training, n_folds)
        return None

    def evaluate(
        self, candidates: list[Candidate], criterion: Criterion, which_folds: slice = slice(None)
    ) -> list[Outcome]:
        """Return the candidates' outcomes in order; only some, if the search is stopped."""
        self.n_proposed += len(candidates)
        self.progress.set_total(self.n_proposed)
        folds: list[Split | None] = [*self.folds[which_folds]] if criterion.uses_folds else [None]
        n_tested = sum(len(test) for _, test in self.folds) if criterion.uses_folds else 0
        n_left_out = min(n_tested, self.training.n)
        paths = group_into_paths(candidates)
        if self.keeps_partial:
            paths = likeliest_first(paths, candidates)
        elif self.jobs.in_parallel and self.progress.callbacks is None:
            paths.reverse()  # later kernels tend to take longer, and should not wait
        tickers = [_Ticker(self.progress) for _ in paths]
        jobs = []
        for positions, ticker in zip(paths, tickers, strict=True):
            path = [candidates[i] for i in positions]
            kernel = self._shared_kernel(path[0], len(folds))
            jobs += [_Job(path, criterion, fold, kernel, n_left_out) for fold in folds[:-1]]
            jobs.append(_Job(path, criterion, folds[-1], kernel, n_left_out, ticker))

        results = self.jobs.map(_run_job, jobs)
        outcomes = {}
        for positions, ticker in zip(paths, tickers, strict=True):
            try:
                by_fold = list(itertools.islice(results, len(folds)))
            except Stopped:
                if not self.keeps_partial:
                    raise
                self.progress.stopped = True
                break
            for position, trials in zip(positions, zip(*by_fold, strict=True), strict=True):
                used = FOLDS if trials[0].estimate.by_folds else criterion
                outcomes[position] = Outcome(candidates[position], used, list(trials))
            while ticker.count < len(positions):
                ticker.tick()
            if self.progress.stopped:
                break
        else:
            next(results, None)  # lets joblib wind up
        return [outcomes[position] for position in sorted(outcomes)]
