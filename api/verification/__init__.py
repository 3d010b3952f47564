"""Formulas set beside simulation."""
