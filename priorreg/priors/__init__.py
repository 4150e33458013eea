"""Priors. Each one is defined once, and its penalty is its negative log density."""

from priorreg.priors.base import Prior
from priorreg.priors.elastic_net import ElasticNet
from priorreg.priors.flat import Flat
from priorreg.priors.gaussian import Gaussian
from priorreg.priors.group_lasso import GroupL1, GroupLaplace
from priorreg.priors.horseshoe import Horseshoe
from priorreg.priors.laplace import Laplace
from priorreg.priors.penalty import Penalty
from priorreg.priors.scales import HalfCauchy, HalfNormal, LogNormal, ScalePrior
from priorreg.priors.smooth import Smooth
from priorreg.priors.strengths import L1, L1L2, L2
from priorreg.priors.truncated import Truncated
from priorreg.priors.uniform import Uniform

__all__ = [
    "L1",
    "L1L2",
    "L2",
    "ElasticNet",
    "Flat",
    "Penalty",
    "Gaussian",
    "GroupL1",
    "GroupLaplace",
    "HalfCauchy",
    "HalfNormal",
    "Horseshoe",
    "Laplace",
    "LogNormal",
    "Prior",
    "ScalePrior",
    "Smooth",
    "Truncated",
    "Uniform",
]
