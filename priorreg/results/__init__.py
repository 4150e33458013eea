"""What fitting returns: a point fit or a posterior, each able to predict without the training table."""
