"""Numbers for hidden-variable hypergraphs and HOAD."""
