"""The PyMC route: the reference model under `pm.sample`."""

import multiprocessing
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import stop_if_abandoned
from priorreg.kernel.cost import gradient_work
from priorreg.model.problem import Problem
from priorreg.sampling.chain_starts import inside, linear_centre, network_start
from priorreg.sampling.pymc_model import build, variable_name
from priorreg.sampling.sampler import Batch, Run, Sampler

#: PyMC's own sampler spends about this much work on each step, beside the gradient.
STEP_WORK = 1.5e-4


class Chain(NamedTuple):
    rng: np.random.Generator
    theta: Array
    log_scales: Array


def _started(problem: Problem, rng: np.random.Generator, index: int, budget: float) -> tuple[Chain, float]:
    if not problem.design.is_linear:
        theta, log_scales, work = network_start(problem, rng, index, budget)
        return Chain(rng, theta, log_scales), work
    objective, theta = linear_centre(problem)
    margin = 0.5 / np.sqrt(objective.curvature(theta).diagonal + 1)
    theta = inside(problem, theta + margin * rng.standard_normal(len(theta)), margin)
    return Chain(rng, theta, objective.log_scales), 0.0


def _can_fork() -> bool:
    """A worker of joblib or Dask cannot, and a spawned process would hang on a script with no `__main__` guard."""
    method = multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
    return method == "fork" and not multiprocessing.parent_process()


class PymcSampler(Sampler):
    name, max_depth = "pymc", 10

    @staticmethod
    def suits(problem: Problem) -> bool:
        return True

    @cached_property
    def model(self) -> Any:
        return build(self.problem)

    def start(self, indices: range, budget: float) -> tuple[list[Chain], float]:
        found = self.each(_started, [(self.rng(index), index, budget) for index in indices], "Starting chains")
        return [chain for chain, _ in found], sum(work for _, work in found)

    def step_work(self, chain: Chain) -> float:
        return STEP_WORK + 4 * gradient_work(self.problem, single=False)

    def _point(self, theta: Array, log_scales: Array) -> dict[str, Any]:
        problem = self.problem
        point = {variable_name(problem, block.name): theta[block.index] for block in problem.blocks.values()}
        for name, values in problem.learned(log_scales).items():
            point[name] = np.reshape(values, self.model[name].type.shape)
        return point

    def advance(self, chains: list[Chain], run: Run, label: str) -> tuple[Batch, list[Chain]]:
        import pymc as pm
        from joblib import effective_n_jobs

        problem, n_chains = self.problem, len(chains)
        cores = min(n_chains, effective_n_jobs(self.n_jobs)) if _can_fork() else 1
        counts = {"draws": 0, "steps": 0}

        def on_draw(trace: Any, draw: Any) -> None:
            counts["draws"] += 1
            counts["steps"] += int(draw.stats[0]["tree_size"])
            stop_if_abandoned()
            if self.progress:
                self.progress(label, counts["draws"] / (n_chains * (run.tune + run.draws)))

        trace = pm.sample(
            run.draws,
            tune=run.tune,
            chains=n_chains,
            cores=cores,
            blas_cores=None,
            mp_ctx="fork" if cores > 1 else None,
            random_seed=int(chains[0].rng.integers(2**63)),
            initvals=[self._point(chain.theta, chain.log_scales) for chain in chains],
            init="adapt_diag",
            nuts_sampler="pymc",
            nuts={"target_accept": run.target_accept, "max_treedepth": run.max_depth},
            model=self.model,
            callback=on_draw,
            quiet=True,
            progressbar=False,
            compute_convergence_checks=False,
        )
        if counts["draws"] < n_chains * (run.tune + run.draws):  # pm.sample swallows Ctrl-C
            raise KeyboardInterrupt

        def stacked(names: Any) -> Array:
            arrays = [trace.posterior[name].values.reshape(n_chains, run.draws, -1) for name in names]
            return np.concatenate([np.empty((n_chains, run.draws, 0)), *arrays], axis=-1)

        parameters = stacked(variable_name(problem, block.name) for block in problem.blocks.values())
        parameters = parameters[..., np.argsort(np.concatenate([b.index.ravel() for b in problem.blocks.values()]))]
        learned = {name: trace.posterior[name].values for name in problem.learned_values}
        log_scales = problem.log_scales_of(learned, (n_chains, run.draws))
        ends = [Chain(chain.rng, parameters[k, -1], log_scales[k, -1]) for k, chain in enumerate(chains)]
        stats = {
            name: trace.sample_stats[name].values for name in ("diverging", "n_steps", "step_size", "energy", "lp")
        }
        return Batch(parameters, log_scales, stats, counts["steps"] * self.step_work(chains[0])), ends
