"""The compiled log-likelihood, log density and optimiser. Importing a module here loads numba."""
