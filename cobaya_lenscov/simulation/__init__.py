"""Simulated skies, and spectra measured from maps."""
