"""Time graph-tool's voter model. Run by the Python that GRAPH_TOOL_PYTHON names, as conda-forge alone has it.

Arguments: a .npy file of line-graph edges, alpha, sigma, and the number of updates. Prints CPU seconds.
"""

import sys
import time
from fractions import Fraction

import numpy as np
from graph_tool import Graph, openmp_set_num_threads
from graph_tool.dynamics import VoterState

openmp_set_num_threads(1)
graph = Graph(np.load(sys.argv[1]), directed=False)
# It knows only uniform noise over q opinions, so alpha * q of them count as active.
state = VoterState(graph, q=Fraction(sys.argv[2]).denominator, r=1 - float(sys.argv[3]))
seconds = []
for _ in range(3):
    began = time.process_time()
    state.iterate_async(niter=int(sys.argv[4]))
    seconds.append(time.process_time() - began)
print(min(seconds))
