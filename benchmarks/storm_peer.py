"""A triangle's activity in closed form from the model checker Storm (`pip install stormpy`)."""

import tempfile
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import networkx as nx


def program(graph: nx.Graph) -> str:
    """PITHON in the PRISM language. Time is in units of 1/λ, which spares Storm the symbol tau."""
    links = [sorted(link) for link in graph.edges]
    lines = ["ctmc", "const double alpha;", "const double sigma;", "module links"]
    lines += [f"x{u}_{v} : [0..1] init 0;" for u, v in links]
    for u, v in links:
        near = [f"x{a}_{b}" for a, b in links if len({u, v, a, b}) == 3]
        on = f"(1 - sigma) * alpha + sigma * ({' + '.join(near)}) / {len(near)}"
        lines += [f"<> x{u}_{v}=0 -> {on} : (x{u}_{v}'=1);", f"<> x{u}_{v}=1 -> 1 - ({on}) : (x{u}_{v}'=0);"]
    return "\n".join([*lines, "endmodule", 'label "triangle" = x0_1=1 & x0_2=1 & x1_2=1;'])


def triangle_activity(graph: nx.Graph, values: dict[str, float]) -> Callable[[], float]:
    """The job: derive the activity of (0, 1, 2), with bisimulation, and give it at `values`."""
    import stormpy

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pithon.sm")
        path.write_text(program(graph))
        parsed = stormpy.parse_prism_program(path)
    properties = stormpy.parse_properties('LRA=? ["triangle"]', parsed)

    def job() -> float:
        chain = stormpy.build_model[stormpy.RationalFunction](parsed, properties)
        chain = stormpy.transformations.perform_bisimulation(chain, properties)
        formula = stormpy.model_checking(chain, properties[0])[chain.initial_states[0]]
        number = stormpy.RationalFunctionCoefficient
        return float(
            formula.evaluate({x: number(str(Fraction(str(values[x.name])))) for x in formula.gather_variables()})
        )

    return job
