"""Plots, and the counterparts of the two papers' figures."""
