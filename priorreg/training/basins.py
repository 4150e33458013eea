"""Short, cheap descents from many starts, to find which basins of a network are worth finishing."""

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import Progress, child_seed, run_jobs
from priorreg.model.problem import Problem
from priorreg.training.ascent import Point
from priorreg.training.evidence import Evidence
from priorreg.training.polish import climb, explorer
from priorreg.training.starts import random_start, start_width

#: Starts that end within this many nats of the best count as having reached it.
SAME_VALUE = 0.01
#: Workers get this many jobs at a time.
N_JOBS = 8
#: The most peaks of the evidence that a search keeps in hand.
N_PEAKS = 4
#: The rounds of each short descent in a climb, and the gradients of a descent that only explores.
SHORT_ROUNDS, EXPLORING_STEPS = 3, 200


def _shift(problem: Problem, rng: np.random.Generator, mean: float, sd: float) -> Array:
    """Random moves of the learned values. One draw is shared by them all, and so changes the overall strength."""
    return rng.normal(rng.normal(mean, sd), sd, problem.n_scales)


def random_point(problem: Problem, seed: int, index: int) -> Point:
    """A weak penalty at first lets nodes find their work, and a strong one keeps them from fitting the noise.

    So the first two starts have one of each, and the rest range widely.
    """
    rng = np.random.default_rng(child_seed(seed, index))
    theta = random_start(problem, rng, start_width(index))
    widening = 0.5 - index if index < 2 else _shift(problem, rng, 0.0, 0.7)
    return Point(theta, problem.typical_log_scales + np.where(problem.of_priors, 1, -1) * widening)


def explore(problem: Problem, starts: list[Array], n_rounds: int) -> tuple[Point, int]:
    """Short descents from a weak penalty, each followed by an update of the learned values.

    After each round only the best third go on. Returns the winner, and how many descents were made.
    """
    widening = np.where(problem.of_priors, 0.5, -1.0 * problem.likelihood.scales_target)
    objective, n_descents = explorer(problem, problem.typical_log_scales + widening), 0
    points = [Point(theta, objective.log_scales) for theta in starts]
    for _ in range(n_rounds):
        for place, (theta, objective.log_scales, _score) in enumerate(points):
            theta, score = objective.descend(theta, EXPLORING_STEPS, 1e-4)[0], 0.0
            if problem.n_scales or len(points) > 1:
                (evidence := Evidence(objective)).update(theta, objective.curvature(theta))
                score = evidence.score
            points[place] = Point(theta, objective.log_scales, score)
        n_descents += len(points)
        points = sorted(points, key=lambda point: -point.score)[: -(-len(points) // 3)]
    return points[0], n_descents


def _advance(problem: Problem, starts: list[Array], steps: int) -> list[tuple[Array, float]]:
    objective = explorer(problem, problem.typical_log_scales)
    return [objective.descend(theta, steps, 1e-5) for theta in starts]


def race(
    problem: Problem, starts: list[Point], steps: int, n_jobs: int | None, progress: Progress | None
) -> tuple[Point, int]:
    """Advance every start, then the best quarter for longer, and so on. Returns the winner and its ties."""
    points, values = [start.theta for start in starts], np.zeros(len(starts))
    running = np.arange(len(starts))
    while True:
        batches = np.array_split(running, min(N_JOBS, len(running)))
        tasks = [(problem, [points[i] for i in batch], steps) for batch in batches]
        results = run_jobs(_advance, tasks, n_jobs, progress, f"Descending from {len(running)} starts")
        for index, (theta, value) in zip(running, (pair for batch in results for pair in batch), strict=True):
            points[index], values[index] = theta, value
        running = running[np.argsort(values[running], kind="stable")]
        if len(running) <= 4:
            n_ties = int((values <= values[running[0]] + SAME_VALUE).sum())
            return Point(points[running[0]], problem.typical_log_scales, 0.0), n_ties
        running, steps = running[: max(2, len(running) // 4)], 2 * steps


def same_peak(problem: Problem, one: Point, other: Point) -> bool:
    """Whether their predictions diverge by less than one nat over all the training rows."""
    outputs, others = (problem.design.outputs(point.theta, problem.X) for point in (one, other))
    factors = problem.likelihood.information_factors(problem.given(outputs, one.log_scales))
    return bool(np.square((factors * (outputs - others)).sum(axis=-1)).sum() / 2 < 1)


def _climb_from(problem: Problem, start: Point, n_rounds: int) -> Point:
    """Short descents place the learned values."""
    objective = explorer(problem, start.log_scales)
    theta = objective.descend(start.theta, EXPLORING_STEPS, 1e-4)[0]
    return climb(Evidence(objective), theta, n_rounds, min(SHORT_ROUNDS, n_rounds), SAME_VALUE)


def _settle(problem: Problem, point: Point, n_rounds: int) -> Point:
    """One long descent reaches the mode, where the score can be trusted."""
    return climb(Evidence(explorer(problem, point.log_scales)), point.theta, 1, n_rounds, SAME_VALUE)


def hop(
    problem: Problem,
    starts: list[Point],
    n_hops: int,
    n_rounds: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress | None,
) -> tuple[list[Point], int]:
    """Basin hopping over the evidence. Returns the highest peaks in order, and how many climbs reached the first.

    The evidence jumps wherever a node dies, which no update foresees. So after a climb from each start, the best
    peaks are shaken and climbed again, under priors that are narrower more often than wider. The better half of the
    climbs go on to their modes, and each takes at most about `n_rounds` in all.
    """
    points, peaks, reached = starts, list[Point](), list[Point]()
    n_at_once = min(max(n_hops // 3, 4), N_JOBS)
    while points:
        tasks = [(problem, point, n_rounds // (5 if reached else 3) + 1) for point in points]
        climbed = sorted(run_jobs(_climb_from, tasks, n_jobs, progress, "Learning the scales"), key=lambda p: -p.score)
        tasks = [(problem, point, 2 * n_rounds // 3 + 1) for point in climbed[: (len(climbed) + 1) // 2]]
        settled = run_jobs(_settle, tasks, n_jobs, progress, "Descending to the modes")
        reached += settled + climbed[len(settled) :]
        contenders, peaks = sorted(peaks + settled, key=lambda point: -point.score), []
        for point in contenders:
            if len(peaks) < N_PEAKS and not any(same_peak(problem, peak, point) for peak in peaks):
                peaks.append(point)
        points = [
            Point(
                theta + 0.2 * random_start(problem, rng, 1.0),
                log_scales + problem.of_priors * _shift(problem, rng, -0.2, 0.3),
            )
            for theta, log_scales, _ in (peaks * N_JOBS)[: min(n_at_once, len(starts) + n_hops - len(reached))]
        ]
    return peaks, sum(same_peak(problem, peaks[0], point) for point in reached)
