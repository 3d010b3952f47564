"""Formulas for hidden-variable hypergraphs and HOAD."""
