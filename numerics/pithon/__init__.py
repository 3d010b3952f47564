"""Numbers for PITHON and other link models."""
