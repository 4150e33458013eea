"""`evaluate`: the one loop that fits models on splits."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from priorreg.advice import advise
from priorreg.data import Dataset
from priorreg.data.splits import GIVE_TEST, Split
from priorreg.errors import ImproperPosteriorError
from priorreg.jobs import Progress, child_seed, run_jobs
from priorreg.model.model import Model
from priorreg.model.problem import Problem
from priorreg.sampling.rounds import Settings

#: A model, or a function that chooses one from the training rows.
Candidate: TypeAlias = Model | Callable[[Dataset], Model]
Outcome = TypeVar("Outcome")

#: The splits of a longer table are like the table itself, and are not checked apart.
MOST_CHECKED = 30_000


def _run(judge: Callable[[Problem, Split, int], Outcome], model: Candidate, split: Split, seed: int) -> Outcome:
    training = split.training
    return judge(Problem(model if isinstance(model, Model) else model(training), training), split, seed)


def evaluate(
    models: Sequence[Candidate],
    splits: Sequence[Split],
    judge: Callable[[Problem, Split, int], Outcome],
    seed: int,
    n_jobs: int | None,
    progress: Progress | None,
    label: str,
) -> list[list[Outcome]]:
    """`judge(problem, split, seed)` for each model, and within that for each split.

    The problem is bound to the split's training rows alone, so even its scaling and starts know nothing of the
    held-out targets.
    """
    tasks = [
        (judge, model, split, child_seed(seed, m, s))
        for m, model in enumerate(models)
        for s, split in enumerate(splits)
    ]
    outcomes = run_jobs(_run, tasks, n_jobs, progress, label)
    return [outcomes[start : start + len(splits)] for start in range(0, len(tasks), len(splits))]


def check_splits(model: Model, splits: Sequence[Split], settings: Settings) -> None:
    """Before any fitting, refuse a posterior that stops existing once rows are held out."""
    for split in splits:
        if split.train is not None and len(split.train) <= MOST_CHECKED:
            try:
                settings.check(Problem(model, split.training))
            except ImproperPosteriorError as error:
                template = "Once a fold is held out: {} Or give rows to judge on, {}."
                raise ImproperPosteriorError(advise(template, str(error), GIVE_TEST)) from None
