"""The PyMC route: the reference model under `pm.sample`."""

import multiprocessing
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.jobs import Progress, child_seed, stop_if_abandoned
from priorreg.kernel.cost import gradient_work
from priorreg.model.problem import Problem
from priorreg.sampling.batch import Batch, Run
from priorreg.sampling.chain_starts import inside, linear_centre, network_start
from priorreg.sampling.pymc_model import build, variable_name

#: PyMC's own sampler spends about this much work on each step, beside the gradient.
STEP_WORK = 1.5e-4


class PymcRoute:
    """Each call to `run` continues every chain from where the last one left it."""

    name = "pymc"

    def __init__(self, problem: Problem, n_chains: int, seed: int, n_jobs: int | None, budget: float) -> None:
        self.problem, self.seed, self.n_jobs, self.n_runs = problem, seed, n_jobs, 0
        self.model = build(problem)
        self.step_work = STEP_WORK + 4 * gradient_work(problem, single=False)
        if problem.design.is_linear:
            objective, theta = linear_centre(problem)
            margin = 0.5 / np.sqrt(objective.curvature(theta).diagonal + 1)
            rngs = (np.random.default_rng(child_seed(seed, chain)) for chain in range(n_chains))
            nudged = (theta + margin * rng.standard_normal(len(theta)) for rng in rngs)
            self.starts = [(inside(problem, theta, margin), objective.log_scales) for theta in nudged]
        else:
            self.starts = [network_start(problem, seed, chain, budget / n_chains)[:2] for chain in range(n_chains)]

    def _point(self, theta: Array, log_scales: Array) -> dict[str, Any]:
        problem = self.problem
        point = {variable_name(problem, block.name): theta[block.span].reshape(block.shape) for block in problem.blocks}
        for name, values in problem.learned(log_scales).items():
            point[name] = np.reshape(values, self.model[name].type.shape)
        return point

    def run(self, run: Run, progress: Progress | None, label: str) -> Batch:
        import pymc as pm
        from joblib import effective_n_jobs

        problem, n_chains = self.problem, len(self.starts)
        seed, self.n_runs = child_seed(self.seed, self.n_runs, 0), self.n_runs + 1
        # A worker of joblib or Dask cannot start PyMC's processes.
        cores = 1 if multiprocessing.parent_process() else min(n_chains, effective_n_jobs(self.n_jobs))
        counts = {"draws": 0, "steps": 0}

        def on_draw(trace: Any, draw: Any) -> None:
            counts["draws"] += 1
            counts["steps"] += int(draw.stats[0]["tree_size"])
            stop_if_abandoned()
            if progress:
                progress(label, counts["draws"] / (n_chains * (run.tune + run.draws)))

        trace = pm.sample(
            run.draws,
            tune=run.tune,
            chains=n_chains,
            cores=cores,
            blas_cores=None,
            random_seed=seed,
            initvals=[self._point(*start) for start in self.starts],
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

        parameters = stacked(variable_name(problem, block.name) for block in problem.blocks)
        log_scales = np.log(stacked(problem.scale_priors))
        log_scales[..., : int(problem.learns_noise)] -= np.log(problem.design.scaler.y_scale)
        self.starts = list(zip(parameters[:, -1], log_scales[:, -1], strict=True))
        stats = {
            name: trace.sample_stats[name].values for name in ("diverging", "n_steps", "step_size", "energy", "lp")
        }
        return Batch(parameters, log_scales, stats, counts["steps"] * self.step_work)
