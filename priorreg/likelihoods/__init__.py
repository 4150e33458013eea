"""Likelihoods, one to a file. Each owns its target, link, density, predictive distribution and compiled score."""

from priorreg.likelihoods.base import Given, Likelihood
from priorreg.likelihoods.binomial import Binomial
from priorreg.likelihoods.categorical import Categorical
from priorreg.likelihoods.gamma import Gamma
from priorreg.likelihoods.gaussian import GaussianNoise
from priorreg.likelihoods.laplace import LaplaceNoise
from priorreg.likelihoods.negative_binomial import NegativeBinomial
from priorreg.likelihoods.poisson import Poisson
from priorreg.likelihoods.student import StudentNoise
from priorreg.likelihoods.varying import VaryingNoise

__all__ = [
    "Binomial",
    "Categorical",
    "Gamma",
    "GaussianNoise",
    "Given",
    "LaplaceNoise",
    "Likelihood",
    "NegativeBinomial",
    "Poisson",
    "StudentNoise",
    "VaryingNoise",
]
