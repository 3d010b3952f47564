"""Run by another Python: ``python reticula_out_cluster.py CONTACTS NODE ...`` prints each node's time and reach."""

import json
import math
import sys
import time
from pathlib import Path

import reticula

contacts = json.loads(Path(sys.argv[1]).read_text())
edge = reticula.undirected_temporal_edge[reticula.int64, reticula.double]
network = reticula.undirected_temporal_network[reticula.int64, reticula.double]([edge(*row) for row in contacts])
adjacency = reticula.temporal_adjacency.simple[edge]()
for node in map(int, sys.argv[2:]):
    seconds = math.inf
    for _ in range(10):  # as often as bench_spreading times ours
        began = time.process_time()
        cluster = reticula.out_cluster(network, adjacency, node, contacts[0][2] - 1)
        seconds = min(seconds, time.process_time() - began)
    reached = {other: min(start for start, _ in times) for other, times in cluster.interval_sets().items()}
    print(json.dumps({"seconds": seconds, "reached": reached}))
