"""Formulas for PITHON and other link models."""
