"""The symbols that formulas are written in."""

import sympy as sp

# PITHON: link activity, mean active time, collaborative strength, and the two sojourn times.
alpha = sp.Symbol("alpha", positive=True)
tau = sp.Symbol("tau", positive=True)
sigma = sp.Symbol("sigma", nonnegative=True)
tau0 = sp.Symbol("tau0", positive=True)
tau1 = sp.Symbol("tau1", positive=True)

# The rate at which a wedge closes.
kappa = sp.Symbol("kappa", nonnegative=True)

# A time lag or duration, the width of an observation window, and the integration time.
t = sp.Symbol("t", nonnegative=True)
dt = sp.Symbol("dt", positive=True)
T = sp.Symbol("T", positive=True)

# The number of nodes, the order of a hyperlink, and a degree.
N = sp.Symbol("N", integer=True, positive=True)
m = sp.Symbol("m", integer=True, positive=True)
k = sp.Symbol("k", integer=True, nonnegative=True)

# An activity, an attractiveness, a hidden variable, and the argument of a generating function.
a = sp.Symbol("a", nonnegative=True)
b = sp.Symbol("b", nonnegative=True)
h = sp.Symbol("h", nonnegative=True)
z = sp.Symbol("z", real=True)
