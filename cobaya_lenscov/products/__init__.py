"""Products of an experiment: the core's physics joined to CAMB, files and the cache."""
