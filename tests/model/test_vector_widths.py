import os
import subprocess
import sys

import pytest

# The kernel is built for a plain processor of this family, as if its registers had another width.
SCRIPT = """
import sys
import numpy as np
from llvmlite import binding

features = binding.get_host_cpu_features
binding.get_host_cpu_features = lambda: {sys.argv[1]: True}
from priorreg.kernel import passes, simd
binding.get_host_cpu_features = features

import priorreg as pr
from priorreg.kernel import likelihood
from priorreg.model.problem import bind

run = passes.compiled(passes._run_single, "float64(intp, intp)")
likelihood.entry = lambda dtype: run
rng = np.random.default_rng(0)
model = pr.Model(pr.Network((7,)), pr.Gaussian(1), likelihood=pr.GaussianNoise(1))
problem = bind(model, rng.normal(size=(301, 3)), rng.normal(size=301))
theta = rng.normal(size=problem.n_parameters)
(w, v), (b, c) = problem.design.unpack(theta)
hidden = np.tanh(problem.X @ w + b)
miss = problem.y[:, None] - hidden @ v - c
back = miss @ v.T * (1 - hidden**2)
wanted = problem.design.pack([problem.X.T @ back, hidden.T @ miss], [back.sum(axis=0), miss.sum(axis=0)])
value, gradient = likelihood.Kernel.of(problem, np.float32).evaluate(theta, 0.0)
np.testing.assert_allclose(value, -np.square(miss).sum() / 2, rtol=1e-5)
np.testing.assert_allclose(gradient, wanted, atol=1e-5 * np.abs(wanted).max())
print(simd.VECTOR_BYTES)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("feature", "width"), [("neon", 16), ("avx512f", 64)])
def test_other_register_widths_give_the_textbook_gradient(feature, width, tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", SCRIPT, feature], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == [str(width)], done.stderr
