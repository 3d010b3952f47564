"""The result of `fit_contacts`, and its file."""

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate, json_number
from hypertempo.core.pithon import Pithon
from hypertempo.core.tables import Table
from hypertempo.fitting.surrogates import Surrogates, describe
from hypertempo.readwrite.atomic import PathLike, atomic_write, mark_as_input

MARKER, VERSION = "hypertempo_fit", 1
PARAMETERS = ("rate", "activity", "tau", "sigma", "closure")
VERDICTS = {
    "independent links": "The record shows no clear coupling, beyond the rhythm and presence of its links.",
    "copying": "The record needs copying, and shows no closure.",
    "closure": "The record needs closure, and shows no copying.",
    "both": "The record needs copying and closure.",
}


class Mechanism(NamedTuple):
    """One model's sigma and kappa, and its time in wedges and in triangles over the record's."""

    mechanism: str
    sigma: float
    closure: float
    wedges: float
    triangles: float


@dataclass(frozen=True, repr=False)
class Mechanisms(Table):
    """Independent links, copying, closure and both, each fitted to one record.

    Attributes
    ----------
    rows : tuple of Mechanism
        Copying is fitted to the wedges, and closure to the triangles.
    chosen : str
    p_wedges, p_triangles : float
        The p-values of `measure.excess`.
    """

    rows: tuple[Mechanism, ...]
    chosen: str
    p_wedges: float
    p_triangles: float

    formats: ClassVar = {"sigma": ".3g", "closure": ".3g", "wedges": ".2f", "triangles": ".2f"}

    def columns(self) -> dict[str, list[Any]]:
        columns = {name: [getattr(row, name) for row in self.rows] for name in Mechanism._fields}
        return columns | {"chosen": ["*" if row.mechanism == self.chosen else "" for row in self.rows]}

    def caption(self) -> str:
        return "Wedges and triangles of each model, over the record's"

    def footnotes(self) -> list[str]:
        tests = {"wedges": self.p_wedges, "triangles": self.p_triangles}
        found = ", ".join(f"{name} p = {p:.2g}" for name, p in tests.items() if not math.isnan(p))
        return [f"Against links rotated inside blocks of time: {found}."] if found else []


@dataclass(frozen=True, eq=False, repr=False)
class ContactFit(Table, Surrogates):
    """The result of `fit_contacts`.

    Attributes
    ----------
    rate, activity : Estimate
        The contacts of a link in a unit of time, and the share of time that it is active, as means over the links.
    tau, sigma, closure : Estimate
        Means over the links of the model's parameters. Each link's sigma is weighted by the activity that it could
        copy, and its kappa by the time that it could close a wedge. Outside its own stays a link counts as 0.
    mechanisms : Mechanisms
        The comparison of independent links, copying, closure and both.
    notes : tuple of str
        The boundaries on which the fit ended.
    record : Contacts
        That of a loaded fit has the network and the clock, but no contacts.
    block : float
    seed : int
    """

    _model: Pithon | None
    rate: Estimate
    activity: Estimate
    tau: Estimate
    sigma: Estimate
    closure: Estimate
    mechanisms: Mechanisms
    notes: tuple[str, ...]
    record: Contacts
    block: float
    seed: int

    @property
    def model(self) -> Pithon:
        """The fitted model. Its time 0 is the start of the record, and its presence covers the record's window."""
        if self._model is None:
            raise HypertempoError(f"The record determines no model: {self.tau.method.removeprefix('undefined: ')}.")
        return self._model

    @property
    def mechanism(self) -> str:
        """What the record needs: "independent links", "copying", "closure" or "both". Or else "undetermined"."""
        return self.mechanisms.chosen

    @property
    def parameters(self) -> dict[str, Estimate]:
        """The estimates by name."""
        return {name: getattr(self, name) for name in PARAMETERS}

    def save(self, path: PathLike) -> None:
        """Write the fit as JSON, for `load_fit`.

        The file holds no single contact. It does hold the names, who met whom and how much, and when each was present.

        Parameters
        ----------
        path : path
        """
        from hypertempo.readwrite.stored import encode
        from hypertempo.readwrite.stored_models import encode_model

        record = self.record
        fields = {
            "network": (record.nodes, record.network.ends),
            "clock": {name: getattr(record, name) for name in ("window", "resolution", "gaps", "attributes")},
            "parameters": {name: asdict(value) for name, value in self.parameters.items()},
            "mechanisms": asdict(self.mechanisms) | {"rows": list(map(tuple, self.mechanisms.rows))},
            "fit": {"notes": self.notes, "block": self.block, "seed": self.seed},
        }
        document = {MARKER: VERSION} | {name: encode(value) for name, value in fields.items()}
        document["model"] = encode_model(self._model, record.network)
        with atomic_write(path) as temporary:
            temporary.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")

    def columns(self) -> dict[str, list[Any]]:
        values = list(self.parameters.values())
        low, high = zip(*(value.interval() for value in values), strict=True)
        return {"parameter": list(PARAMETERS), "estimate": values, "95%_from": list(low), "to": list(high)}

    def caption(self) -> str:
        return f"Unequal links, rhythm, presence, copying and closure fitted to {describe(self.record)}"

    def footnotes(self) -> list[str]:
        reasons: dict[str, list[str]] = {}
        for name, value in self.parameters.items():
            if not math.isfinite(value.error):
                reasons.setdefault(value.method, []).append(name)
        verdict = [VERDICTS[self.mechanism]] if math.isfinite(self.sigma.value) else []
        return [*verdict, *self.notes, *(f"{', '.join(names)}: {reason}." for reason, names in reasons.items())]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        comparison = self.mechanisms
        return self._described() | {
            "block": self.block,
            "mechanism": self.mechanism,
            "mechanisms": comparison.to_dict()["rows"],
            "p_values": {"wedges": json_number(comparison.p_wedges), "triangles": json_number(comparison.p_triangles)},
            "findings": self.footnotes(),
        }

    def __repr__(self) -> str:
        own = super().__repr__()
        return f"{own}\n\n{self.mechanisms!r}" if self.mechanisms.rows else own

    def _repr_html_(self) -> str:
        own = super()._repr_html_()
        return own + self.mechanisms._repr_html_() if self.mechanisms.rows else own


def is_saved_fit(path: Path) -> bool:
    """Whether `path` is JSON with the key that `ContactFit.save` writes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(8)
        return b"{" in head and f'"{MARKER}"'.encode() in head + file.read()


def load_fit(path: PathLike) -> ContactFit:
    """Read a fit that `ContactFit.save` wrote. Nothing in the file is evaluated.

    Parameters
    ----------
    path : path

    Returns
    -------
    ContactFit
        It gives the same surrogates for the same seeds. Its `report` needs the record as an argument.

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.path_graph(3), alpha=0.1, tau=1, sigma=0), t_max=1e3, seed=0)
    >>> ht.fit_contacts(run).save("path.fit")
    >>> ht.load_fit("path.fit").mechanism
    'independent links'
    """
    from hypertempo.readwrite.stored import decode, restoring, stored_network
    from hypertempo.readwrite.stored_models import decode_model

    path = Path(path).expanduser()
    if not is_saved_fit(path):
        raise HypertempoError(f"{path} is not a saved fit. Write one with fit.save(path), or `hypertempo fit --save`.")
    mark_as_input(path)
    with restoring(path.name):
        document = json.loads(path.read_bytes())
        if int(document[MARKER]) != VERSION:
            raise HypertempoError(f"{path.name} is a fit of version {document[MARKER]}. Upgrade hypertempo to read it.")
        network, nothing = stored_network(*decode(document["network"])), np.empty(0)
        record = Contacts(network, nothing.astype(np.int32), nothing, nothing, **decode(document["clock"]))
        positive_number(f"The length of the window in {path.name}", record.span)
        parameters: dict[str, Any] = {
            name: Estimate(**fields) for name, fields in decode(document["parameters"]).items()
        }
        mechanisms = Mechanisms(**decode(document["mechanisms"]))
        mechanisms = replace(mechanisms, rows=tuple(Mechanism(*row) for row in mechanisms.rows))
        model = decode_model(document["model"], network)
        return ContactFit(model, **parameters, mechanisms=mechanisms, record=record, **decode(document["fit"]))
