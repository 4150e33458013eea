"""Drawing from the posterior by three routes, and checking the draws."""
