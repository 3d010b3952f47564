from .atomic import atomic_write as atomic_write
from .reading import read as read
from .reading import read_graph as read_graph
from .reading import read_network as read_network
