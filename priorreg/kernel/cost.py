"""A count of the work in one gradient. Budgets use it in place of time, so that seeds repeat.

One unit is about a second on one core of a modest machine.
"""

from priorreg.model.problem import Problem

#: Nanoseconds to gather and scatter one weight of a level.
GATHER_WORK = 2.0


def gradient_work(problem: Problem, *, single: bool, collapse: bool = False, whitened: bool = False) -> float:
    sizes, n_parameters = problem.design.sizes, problem.n_parameters
    n_rows = min(problem.n_rows, sizes[0] + 2) if problem.is_least_squares else problem.n_rows
    per_row, fixed = 0.14 * n_parameters + sum(sizes[1:]) + 1, 600 + 8.0 * n_parameters
    if problem.design.has_codes:
        per_row += (GATHER_WORK * len(problem.X.widths) - 0.14 * sum(problem.X.widths)) * sizes[1]
    if whitened:
        fixed += 0.75 * n_parameters**2
    if collapse:
        per_row, fixed = per_row + 0.09 * sizes[-2] ** 2, fixed + 0.4 * (sizes[-2] + 8) ** 3
    return 1e-9 * (fixed + (n_rows + 8) * per_row * (1 if single else 2.3))
