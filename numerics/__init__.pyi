from .pithon.quantities import activity as activity
from .pithon.quantities import deactivation_rate as deactivation_rate
from .pithon.quantities import duration as duration
from .pithon.quantities import each_simplex as each_simplex
from .pithon.states import generator as generator
from .pithon.states import stationary as stationary
