"""Physics and statistics on NumPy arrays: no files, no Cobaya, no printing."""
