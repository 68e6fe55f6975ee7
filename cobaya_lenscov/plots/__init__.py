"""Figures of the library's results."""
