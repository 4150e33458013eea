"""Many fits to one table: sweeps, tables of priors, and the analysis of overfitting."""
