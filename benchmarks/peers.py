"""The benchmark's models as a skilled user would write them in PyMC and NumPyro.

Learned scales are non-centred, the data are already scaled, and nothing but the parameters is stored.
"""

from itertools import pairwise

import numpy as np

#: The sd of the logarithm of a learned scale, as in our default prior.
SCALE_SPREAD = 1.5


def _outputs(case, X, parameter, activate):
    values = X[:, : case.n_columns]
    for layer, (n_in, n_out) in enumerate(pairwise(case.sizes)):
        last = layer == len(case.hidden)
        values = values @ parameter(f"w{layer}", (n_in, n_out), float(f"{n_in**-0.5:.3g}"), False)
        values = values + parameter(f"b{layer}", (n_out,), 1.0, last)
        values = values if last else activate(values)
    if case.n_levels:
        values = values + parameter("levels", (case.n_levels, 1), None, False)[..., X[:, -1].astype(int), :]
    return values[..., 0]


def _row_sds(case, noise):
    return noise * case.weights**-0.5 if case.weighted else noise


def predictions(case, X, draws):
    """The outputs at some rows, shape (chain, draw, row), from a peer's draws by name."""
    from priorreg.functions.activations import ACTIVATIONS

    def parameter(name, shape, *_):
        values = np.asarray(draws[name], float)
        values = values.reshape(*values.shape[:2], -1, shape[-1])
        return values * np.asarray(draws[f"{name}_sd"])[..., None, None] if f"{name}_sd" in draws else values

    return _outputs(case, X, parameter, lambda z: ACTIVATIONS[case.activation].apply(z, np))


def pymc_model(case, X, y):
    import pymc as pm
    import pytensor.tensor as pt

    def parameter(name, shape, typical, intercept):
        if intercept:
            return pm.Flat(name, shape=shape)
        if name == "levels":
            return pm.Normal(name, shape=shape) * pm.HalfNormal(f"{name}_sd", 1)
        if case.sd is None:
            return pm.Normal(name, shape=shape) * pm.LogNormal(f"{name}_sd", np.log(typical), SCALE_SPREAD)
        if case.laplace:
            return pm.Laplace(name, 0, case.sd / np.sqrt(2), shape=shape)
        return pm.Normal(name, 0, case.sd, shape=shape)

    activations = {
        "tanh": pt.tanh,
        "sigmoid": pt.sigmoid,
        "centered_sigmoid": lambda z: pt.sigmoid(z) - 0.5,
        "relu": lambda z: pt.maximum(z, 0),
        "silu": lambda z: z * pt.sigmoid(z),
        "identity": lambda z: z,
    }
    with pm.Model() as model:
        outputs = _outputs(case, X, parameter, activations[case.activation])
        if case.classes:
            pm.Bernoulli("y", logit_p=outputs, observed=y)
        elif case.counts:
            pm.Poisson("y", pt.exp(outputs), observed=y)
        else:
            pm.Normal("y", outputs, _row_sds(case, pm.HalfCauchy("noise", 1)), observed=y)
    return model


def numpyro_model(case, X, y):
    import jax
    import numpyro
    from numpyro import distributions as dist

    def parameter(name, shape, typical, intercept):
        if intercept:
            return numpyro.sample(name, dist.ImproperUniform(dist.constraints.real, (), shape))
        if case.sd is None or name == "levels":
            scale_prior = dist.HalfNormal(1) if name == "levels" else dist.LogNormal(np.log(typical), SCALE_SPREAD)
            scale = numpyro.sample(f"{name}_sd", scale_prior)
            return numpyro.sample(name, dist.Normal().expand(shape)) * scale
        prior = dist.Laplace(0, case.sd / np.sqrt(2)) if case.laplace else dist.Normal(0, case.sd)
        return numpyro.sample(name, prior.expand(shape))

    def activate(z):
        return jax.nn.sigmoid(z) - 0.5 if case.activation == "centered_sigmoid" else getattr(jax.nn, case.activation)(z)

    outputs = _outputs(case, X, parameter, activate)
    if case.classes:
        numpyro.sample("y", dist.Bernoulli(logits=outputs), obs=y)
    elif case.counts:
        numpyro.sample("y", dist.Poisson(jax.numpy.exp(outputs)), obs=y)
    else:
        numpyro.sample("y", dist.Normal(outputs, _row_sds(case, numpyro.sample("noise", dist.HalfCauchy(1)))), obs=y)
