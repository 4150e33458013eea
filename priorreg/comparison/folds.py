"""Which folds a comparison runs: all of them where refits are cheap, and else as many as the verdict needs."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.comparison.evaluate import Candidate, check_splits, evaluate
from priorreg.comparison.gap import Gaps
from priorreg.comparison.judged import Trial
from priorreg.comparison.screening import MOST_JUDGED, find_suspects, sampled
from priorreg.comparison.trials import SMALL_TABLE, Pairing
from priorreg.comparison.verdict import Pool
from priorreg.data.splits import GroupedTable, Split
from priorreg.jobs import Progress, child_seed
from priorreg.model.problem import Problem
from priorreg.sampling.exact import is_exact
from priorreg.sampling.rounds import Settings
from priorreg.training.polish import round_work

AUTO_FOLDS = 10
#: With so many rows for each parameter, a linear posterior is nearly Gaussian and hardly feels the loss of a fold. If
#: it needs a sampler, it then gets only so many folds, with `FEW_CHAINS` in each.
FOLDS_FOR_ROWS, FEW_CHAINS = {30: 5, 300: 3}, 2
#: On a small table, a network runs every automatic fold. Above, it runs enough to judge this many rows or groups.
ENOUGH_UNITS = 200
#: Where a round of its mode search takes more work than this, it must run no more than so many.
DEAR_ROUND, DEAR_FOLDS = 0.5, 3
#: The share of one posterior's budget that the automatic folds have between them, and that one may have.
FOLDS_BUDGET, FOLD_BUDGET = 0.7, 0.5


def training_share(splits: list[Split], folds: Any) -> float:
    """The share of the table that a held-out row's fits were made on, where they stand in for a fit to all of it.

    The user's own splits ask about fits of just their sizes, so theirs is 1.
    """
    if not isinstance(folds, Integral):
        return 1.0
    n_held = np.array([split.judged.rows.n_rows for split in splits])
    return float(1 - np.average(n_held, weights=n_held) / splits[0].table.n_rows)


@dataclass(frozen=True)
class Folds:
    """`held` says what the splits hold out, as `GroupedTable.splits` does. At least `n_needed` of them are run."""

    splits: list[Split]
    held: str
    n_needed: int
    automatic: bool
    share: float
    chains: int

    @classmethod
    def plan(cls, problem: Problem, rows: GroupedTable, folds: Any, settings: Settings, seed: int) -> "Folds":
        """Each fold is checked before any fitting starts."""
        automatic, linear, n_rows = isinstance(folds, str) and folds == "auto", problem.design.is_linear, problem.n_rows
        chains = settings.chains
        if automatic:
            ample = n_rows / problem.n_parameters if linear and n_rows > SMALL_TABLE and not is_exact(problem) else 0
            folds = min((n for least, n in FOLDS_FOR_ROWS.items() if ample > least), default=AUTO_FOLDS)
            chains = chains if folds == AUTO_FOLDS else min(chains, FEW_CHAINS)
        splits, held = rows.splits(folds, seed, or_fewer=automatic)
        check_splits(problem.model, splits, settings)
        n_needed = len(splits)
        if automatic and linear:
            n_needed = max(2, math.ceil(len(splits) * min(1, MOST_JUDGED / n_rows)))
        elif automatic and n_rows > SMALL_TABLE:
            n_units = n_rows if rows.groups is None else rows.groups.max() + 1
            n_needed = math.ceil(len(splits) * min(1, ENOUGH_UNITS / n_units))
        if automatic and not linear and round_work(problem) > DEAR_ROUND:
            n_needed = min(n_needed, DEAR_FOLDS)
        return cls(splits, held, min(n_needed, len(splits)), automatic, training_share(splits, folds), chains)

    def run(
        self,
        pairing: Pairing,
        model: Candidate,
        own: Gaps | None,
        n_jobs: int | None,
        seed: int,
        progress: Progress | None,
    ) -> list[Trial]:
        """The folds that must be run, and more while the verdict is open. `own` is as for `find_suspects`.

        Folds with suspects come first. Since large gaps only raise the mean, "differ" need not wait for all of them.
        """
        data, whole, tolerance = self.splits[0].table, pairing.settings, pairing.tolerance
        suspects = find_suspects(data, own, tolerance) if self.n_needed < len(self.splits) else np.zeros(0, int)
        ranks = [np.append(np.isin(suspects, split.judged.places), True).argmax() for split in self.splits]
        queue = [self.splits[k] for k in np.argsort(ranks, kind="stable")]
        n_suspect = int(np.less(ranks, len(suspects)).sum())
        share = min(FOLDS_BUDGET / self.n_needed, FOLD_BUDGET if self.n_needed > 1 else 1.0)
        budget = whole.budget * (share if self.automatic else FOLD_BUDGET)
        pairing = replace(pairing, settings=replace(whole, budget=budget, chains=self.chains))
        most = MOST_JUDGED // (self.n_needed if data.n_rows > MOST_JUDGED else 1)
        done: list[Split] = []
        trials: list[Trial] = []
        n_next = self.n_needed
        while True:
            batch = [sampled(split, most, seed) for split in queue[len(done) : len(done) + n_next]]
            label = f"Refitting on {len(batch)} of {len(queue)} folds"
            trials += evaluate([model], batch, pairing.fold, child_seed(seed, len(done)), n_jobs, progress, label)[0]
            done += batch
            if len(done) == len(queue):
                return trials
            weighted = _weighted(trials, done, suspects)
            side = pairing.side(Pool(weighted), self.share)
            spent = sum(trial.work for trial in trials) + 1e-9
            affordable = int((whole.budget * FOLDS_BUDGET - spent) / (spent / len(trials)))
            is_open = side == 0 and sum(len(trial.labels) for trial in trials) + len(trials) < MOST_JUDGED
            awaits_suspects = side < 0 or (side == 0 and spent < max(whole.budget, 1.0))
            n_next = min(2, max((n_suspect - len(done)) * awaits_suspects, affordable * is_open))
            # After any of these the verdict is "undecided", whatever other folds would show.
            is_spoilt = any(t.diagnostics.status == "failed" or not (t.map_converged and t.has_arrived) for t in trials)
            if n_next <= 0 or is_spoilt:
                return weighted


def _weighted(trials: list[Trial], splits: list[Split], suspects: Array) -> list[Trial]:
    """A suspect was sought out, so it stands for itself alone. The other rows stand for the rest of the table."""
    sought = [np.isin(split.judged.places, suspects) for split in splits]
    n_sought = sum(rows.sum() for rows in sought)
    n_others = sum(split.judged.sampling_weights[~rows].sum() for split, rows in zip(splits, sought, strict=True))
    if not n_sought or not n_others:
        return trials
    factor = (splits[0].table.n_rows - n_sought) / n_others
    return [
        replace(t, weights=t.row_weights * np.where(rows, 1, factor)) for t, rows in zip(trials, sought, strict=True)
    ]
