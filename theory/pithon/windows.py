"""How often a link is seen in a window of time."""

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import LimitError
from hypertempo.core.link_models import LinkProcess, require_uniform
from hypertempo.core.parameters import Parameter
from hypertempo.core.pithon import Pithon
from hypertempo.core.selection import Labels, Selection
from hypertempo.theory.pithon.chains import Chains
from hypertempo.theory.pithon.expansions import SMALL, with_small_alpha
from hypertempo.theory.pithon.exponentials import exponential_sum, laplace_transform
from hypertempo.theory.pithon.ratios import Ratio, one_symbol_per_name
from hypertempo.theory.pithon.solvers import orbits_of, require_steady
from hypertempo.theory.pithon.times import checked_time


def windowed_activity(
    model: LinkProcess, link: Labels | None = None, *, resolution: Parameter = symbols.dt, independent: bool = False
) -> sp.Expr:
    """The probability that a link is active at some time in a window.

    Exact: ``1 - π exp(T resolution) 1``, with T the block of Q on the states where the link is inactive. Coupled
    links need a small network. The roots of a cubic or higher appear as a ``RootSum``.

    Parameters
    ----------
    model : Pithon or LinkModel
        Without a rhythm.
    link : pair of nodes, optional
        By default, the mean over all links.
    resolution : number or SymPy expression
        The width of the window.
    independent : bool
        Give the PITHON paper's Eq. 20, which leaves out copying. It is too high for any sigma above 0.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, windows.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3))
    >>> print(f"{theory.windowed_activity(model.at(alpha=0.01, tau=1, sigma=0.95), resolution=1).evalf():.4f}")
    0.0112
    >>> theory.windowed_activity(model, independent=True)
    -(1 - alpha)*exp(-alpha*dt/(tau*(1 - alpha))) + 1
    """
    width, selection = checked_time("resolution", resolution), _links(model, link)
    if independent or _links_are_lone(model):
        form = require_uniform(model, "Eq. 20")
        return one_symbol_per_name(1 - form.off * sp.exp(-width * form.on * form.lone_rate))
    chains, transforms = _unseen_transforms(model, selection)
    terms = [exponential_sum(part, width, chains.field.symbols, scale=1 / unit) for part, unit in transforms]
    return 1 - sp.Add(*terms)


def small_alpha_windowed_activity(
    model: Pithon, link: Labels | None = None, *, resolution: Parameter = symbols.dt, independent: bool = False
) -> sp.Expr:
    """The leading term of `windowed_activity` in alpha, at a fixed tau and sigma.

    Asymptotic, as in `small_alpha_expansion`. With `independent` it is the form that the PITHON paper inverts to
    estimate alpha.

    Parameters
    ----------
    model, link, resolution, independent
        As for `windowed_activity`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, windows.

    Examples
    --------
    >>> theory.small_alpha_windowed_activity(ht.Pithon(nx.complete_graph(3)), independent=True)
    alpha*(dt/tau + 1)
    """
    width, selection = checked_time("resolution", resolution), _links(model, link)
    rare, scale = with_small_alpha(model)
    if independent or _links_are_lone(model):
        return one_symbol_per_name(require_uniform(model, "Eq. 20").on * (1 + width / model.tau1))
    chains, transforms = _unseen_transforms(rare, selection)
    field, terms = chains.field, []
    for part, unit in transforms:
        # The unit of the rates holds alpha too, so it goes into the transform before that is expanded.
        unscaled = part.replace(len(field.symbols) - 1, unit * field.variables[-1]) * unit
        slope = unscaled.taylor(field.symbols.index(SMALL), 1)[1]
        terms.append(exponential_sum(slope * -1, width, field.symbols, scale=unit / unit))
    return one_symbol_per_name(scale * sp.Add(*terms))


def _links(model: LinkProcess, link: Labels | None) -> Selection:
    require_steady(model, "The activity through a window")
    selection = Selection(order=1) if link is None else Selection.of_link(link)
    selection.count(model.network)
    return selection


def _links_are_lone(model: LinkProcess) -> bool:
    """Whether every link behaves as it would on its own."""
    if not model.is_uniform:
        return False
    form = require_uniform(model, "This")
    return (form.copy == 0 and form.rate == form.lone_rate) or model.network.count_simplices(1) == 1


def _unseen_transforms(model: LinkProcess, selection: Selection) -> tuple[Chains, list[tuple[Ratio, Ratio]]]:
    """For each kind of link: its share times the transform of the chance to stay inactive, and the unit of time."""
    try:
        orbits = orbits_of(model)
        shares = orbits.select(selection)
        chains, transforms = Chains(orbits, shares), []
        for orbit, share in shares.items():
            weights, block, unit = chains.simplex_block(orbit, active=False)
            ones = [Ratio(unit**0) * share] * len(block)
            transforms.append((laplace_transform(weights, block, ones), Ratio(unit)))
    except LimitError as error:
        raise LimitError(
            f"{error} numerics.activity(model, order=1, resolution=...) gives the number on any network, and "
            "independent=True the PITHON paper's Eq. 20."
        ) from None
    return chains, transforms
