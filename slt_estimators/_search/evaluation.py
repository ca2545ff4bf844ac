"""Evaluate a round of candidates, one job for each kernel and fold."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._lazy import cached_property
from .._progress import Progress
from .._runtime.jobs import Jobs
from .criteria import Context, Criterion, Estimate, estimate, reads_leave_one_out
from .paths import Candidate, Fit, fit_path, group_into_paths
from .sample import Sample, Split


@dataclass(frozen=True)
class Trial:
    """One fit of a candidate, on all the training rows or on one fold."""

    estimate: Estimate
    seconds: float
    converged: bool = True
    error: Exception | None = None


@dataclass(frozen=True)
class Outcome:
    """A candidate's trials under one criterion."""

    candidate: Candidate
    criterion: str
    trials: list[Trial]

    def mean(self, name: str) -> float:
        return sum(getattr(trial.estimate, name) for trial in self.trials) / len(self.trials)

    @property
    def std(self) -> float:
        if len(self.trials) == 1:
            return self.trials[0].estimate.std
        with np.errstate(invalid="ignore"):
            return float(np.std([trial.estimate.score for trial in self.trials]))

    @property
    def errors(self) -> list[Exception]:
        return [trial.error for trial in self.trials if trial.error is not None]


@dataclass(frozen=True)
class Shared:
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

    def __reduce__(self) -> tuple[type, tuple]:
        return _Ticker, ()


@dataclass(frozen=True)
class _Job:
    path: list[Candidate]
    criterion: Criterion
    fold: Split | None
    ticker: _Ticker = field(default_factory=_Ticker)


def _run_job(shared: Shared, job: _Job) -> list[Trial | Exception]:
    training, test = (
        (shared.training, shared.validation)
        if job.fold is None
        else shared.training.divide(job.fold)
    )
    context = replace(shared.context, test=test)

    def visit(fit: Fit) -> Trial:
        converged = fit.solution is None or fit.solution.converged
        trial = Trial(estimate(job.criterion, fit, context), fit.seconds, converged)
        job.ticker.tick()
        return trial

    return fit_path(job.path, training, visit, reads_leave_one_out(job.criterion))


@dataclass
class CandidateRunner:
    """Runs rounds of candidates on the workers, and turns failures into ``error_score``."""

    jobs: Jobs
    context: Context
    make_folds: Callable[[], list[Split]]
    error_score: Any
    progress: Progress
    proposed: int = 0

    @cached_property
    def folds(self) -> list[Split]:
        folds = self.make_folds()
        if not folds:
            raise ValueError("cv yields no folds. If it is a generator, it may be used up.")
        return folds

    def evaluate(self, candidates: list[Candidate], criterion: Criterion) -> list[Outcome]:
        """Return the candidates' outcomes in order; only some, if a callback stops the search."""
        self.proposed += len(candidates)
        self.progress.set_total(self.proposed)
        folds: list[Any] = self.folds if criterion == "cv" else [None]
        groups = group_into_paths(candidates)
        jobs = []
        tickers = []
        if self.jobs.in_parallel and self.progress.callbacks is None:
            groups.reverse()  # later kernels tend to take longer, and should not wait
        for group in groups:
            path = [candidates[i] for i in group]
            tickers.append(_Ticker(self.progress))
            jobs += [_Job(path, criterion, fold) for fold in folds[:-1]]
            jobs.append(_Job(path, criterion, folds[-1], tickers[-1]))
        results = self.jobs.map(_run_job, jobs)
        outcomes = {}
        name = criterion if isinstance(criterion, str) else "callable"
        for group, ticker in zip(groups, tickers, strict=True):
            by_fold = list(itertools.islice(results, len(folds)))
            for position, found in zip(group, zip(*by_fold, strict=True), strict=True):
                trials = [self._as_trial(each) for each in found]
                used = "cv" if trials[0].estimate.by_folds else name
                outcomes[position] = Outcome(candidates[position], used, trials)
            while ticker.count < len(group):
                ticker.tick()
            if self.progress.stopped:
                break
        else:
            next(results, None)  # lets joblib wind up
        return [outcomes[position] for position in sorted(outcomes)]

    def _as_trial(self, found: Trial | Exception) -> Trial:
        if isinstance(found, Trial):
            return found
        if self.error_score == "raise":
            raise found
        estimate = Estimate(
            self.context.scoring.risk_of(self.error_score), self.error_score, math.nan
        )
        return Trial(estimate, 0.0, error=found.with_traceback(None))
