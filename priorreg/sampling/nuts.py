"""One chain of nutpie's NUTS on the compiled log density.

This is the only module that touches nutpie's private interface. Handing it a C callback directly saves
several seconds of compilation for every model; `pyproject.toml` caps nutpie at the newest release tested.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from priorreg.arrays import Array
from priorreg.errors import FitError
from priorreg.jobs import Abandoned, stop_if_abandoned
from priorreg.kernel.density import copy_position
from priorreg.kernel.target import Target
from priorreg.sampling.sampler import Run, Trace, Unavailable

STATISTICS = ("diverging", "n_steps", "step_size", "energy", "logp")


@cache
def load_nutpie() -> tuple[Any, Any]:
    """The package, and a class of its compiled models that wraps a `Target` and a starting position."""
    try:
        import nutpie
        from nutpie import _lib
        from nutpie.sample import CompiledModel
    except (ImportError, OSError) as error:
        raise Unavailable(f"nutpie cannot be imported ({error})") from error

    @dataclass(frozen=True)
    class KernelModel(CompiledModel):
        target: Target
        start: Array

        @property
        def n_dim(self) -> int:
            return self.target.n_dim

        def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *rest: Any) -> Any:
            target, n_dim = self.target, self.n_dim
            sizes, dims = {"coordinate": n_dim}, {"position": ["coordinate"]}
            model = _lib.PyMcModel(
                _lib.LogpFunc(target.callback.address, target.record.address, target),
                _lib.ExpandFunc(n_dim, n_dim, copy_position().address, target.record.address, target),
                _lib.PyVariable.new_variables(["position"], ["float64"], [[n_dim]], sizes, dims),
                n_dim,
                sizes,
                {},
                lambda seed: np.array(self.start, float),
                None,
            )
            return _lib.PySampler.from_pymc(settings, cores, model, *rest)

    return nutpie, KernelModel


def _sample(target: Target, start: Array, run: Run, seed: int) -> tuple[Any, Any]:
    """nutpie's tables of draws and of statistics."""
    nutpie, model = load_nutpie()
    sampler = nutpie.sample(
        model({}, target, start),
        draws=run.draws,
        tune=run.tune,
        chains=1,
        cores=1,
        seed=seed,
        maxdepth=run.max_depth,
        target_accept=run.target_accept,
        progress_bar=False,
        blocking=False,
        return_raw_trace=True,
    )
    try:
        while True:
            try:
                (draws,), (stats,) = sampler.wait(timeout=0.1).get_arrow_trace()
                return draws, stats
            except TimeoutError:
                stop_if_abandoned()
    except (KeyboardInterrupt, SystemExit, Abandoned):
        sampler.cancel()
        raise


def run_chain(target: Target, start: Array, run: Run, rng: np.random.Generator) -> Trace:
    import pyarrow

    try:
        draws, stats = _sample(target, start, run, int(rng.integers(2**63)))
        positions = pyarrow.array(draws.column("position")).flatten().to_numpy().reshape(-1, target.n_dim)
        columns = {name: pyarrow.array(stats.column(name)).to_numpy(zero_copy_only=False) for name in STATISTICS}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unavailable(f"nutpie's interface has changed ({error})") from error
    except (KeyboardInterrupt, SystemExit, Abandoned, Unavailable):
        raise
    except BaseException as error:  # a panic in nutpie is no `Exception`
        cause = str(error).partition("\n")[0]
        raise FitError(f"The sampler stopped ({cause}). Scale the data, or narrow the prior.") from error
    kept = {name: values[-run.draws :] for name, values in columns.items()}
    return Trace(positions[-run.draws :], kept, int(columns["n_steps"].sum()))
