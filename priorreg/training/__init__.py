"""Finding point fits: the gradient-descent trainer, the mode search and the evidence."""
