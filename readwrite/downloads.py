"""The SocioPatterns data sets, by name."""

import os
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from hypertempo.core.checks import one_of
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.atomic import atomic_write
from hypertempo.readwrite.reading import read

HOST = "https://sociopatterns.org/assets/data/"
TIMEOUT_SECONDS = 30


class Dataset(NamedTuple):
    folder: str
    file: str
    sha256: str
    licence: str
    citation: str


DATASETS = {
    "workplace": Dataset(
        "workplace-2013",
        "workplace_InVS_tij.dat.zip",
        "bf818f7e819864e134c90ed82f2cda6ca9d9548d43fe4d05002ac068c91258c0",
        "CC0",
        "Génois et al., Network Science 3, 326 (2015)",
    ),
    "malawi": Dataset(
        "malawi",
        "tnet_malawi_pilot.csv.gz",
        "ea2d54884d9b1c19cfbff50955a004b0652b09a6c3002b362c343926f2ec23c2",
        "CC BY-NC-SA",
        "Ozella et al., EPJ Data Science 10, 46 (2021)",
    ),
    "baboons": Dataset(
        "baboons",
        "baboons_proximity_data.txt.gz",
        "65fc7883adc97f8f79ab085bd07f41de0a5bc701c18494b11b47472a6454855a",
        "CC BY-NC-SA",
        "Gelardi et al., Proc. R. Soc. A 476, 20190737 (2020)",
    ),
    "hypertext": Dataset(
        "hypertext-2009",
        "ht2009_contact_list.dat.gz",
        "43014e65bb8f6aa7d75d36a8ab61279b617bee88197e04a330c4386305ae1738",
        "CC BY-NC-SA",
        "Isella et al., J. Theor. Biol. 271, 166 (2011)",
    ),
    "high-school-2011": Dataset(
        "high-school-2011",
        "highschool_2011.csv.gz",
        "e8ae344a9046864367c500dc8b30a8aed00d943273af0e84707d73d8c35c9a54",
        "CC BY-NC-SA",
        "Fournet and Barrat, PLoS ONE 9, e107878 (2014)",
    ),
    "high-school-2013": Dataset(
        "high-school-2013",
        "HighSchool2013_proximity_net.csv.gz",
        "ecf4a90312c8d72057f72e936c366b470e63876da7db846300044795f045e2ea",
        "CC BY-NC-SA",
        "Mastrandrea et al., PLoS ONE 10, e0136497 (2015)",
    ),
}


def datasets() -> pl.DataFrame:
    """The name, file, licence and citation of each data set that `dataset` knows.

    Returns
    -------
    polars.DataFrame

    Examples
    --------
    >>> readwrite.datasets().row(0, named=True)["licence"]
    'CC0'
    """
    return pl.DataFrame([{"name": name, **entry._asdict()} for name, entry in DATASETS.items()]).drop("sha256")


def dataset(name: str, *, quiet: bool = False) -> Contacts:
    """A SocioPatterns data set, downloaded on first use and checked against its SHA-256 sum.

    If the environment variable ``HYPERTEMPO_DATA`` names a folder, the file is looked for there and
    downloaded there; otherwise in the user's cache folder.

    Parameters
    ----------
    name : str
        "workplace", "malawi", "baboons", "hypertext", "high-school-2011" or "high-school-2013".
    quiet : bool
        Do not print the licence and citation to standard error. They are also in the record's notes.

    Returns
    -------
    Contacts
    """
    entry = _entry(name)
    record = read(dataset_path(name))
    assert isinstance(record, Contacts)
    credit = f"{name}: SocioPatterns data under {entry.licence}. Cite {entry.citation}."
    if not quiet:
        print(credit, file=sys.stderr)
    return replace(record, notes=(credit, *record.notes))


def dataset_path(name: str) -> Path:
    """The published file of a data set, downloaded if need be, for `read` with options of your own.

    Parameters
    ----------
    name : str
        As in `dataset`.

    Returns
    -------
    pathlib.Path
    """
    with warnings.catch_warnings():  # pooch imports a progress bar that asks for ipywidgets, and that we never show
        warnings.filterwarnings("ignore", "IProgress not found")
        import pooch

    entry = _entry(name)
    root = Path(os.environ.get("HYPERTEMPO_DATA") or pooch.os_cache("hypertempo")).expanduser()
    path, url = root / entry.folder / entry.file, HOST + entry.file
    for found in filter(Path.is_file, (path, root / entry.file)):
        if pooch.file_hash(str(found)) != entry.sha256:
            raise HypertempoError(
                f"{found} is not the published file: its checksum differs. "
                "Move it away to download that anew, or open it with readwrite.read."
            )
        return found
    remedy = f"Download {url} and save it as {path}, or set HYPERTEMPO_DATA to a folder that holds it."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as temporary:  # pooch.retrieve would leave a file that only its owner can read
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, str(temporary), None)
            if pooch.file_hash(str(temporary)) != entry.sha256:
                raise HypertempoError("The download has the wrong checksum.")
    except (OSError, HypertempoError) as error:
        raise HypertempoError(f"Could not fetch {name}. {error!s:.300} {remedy}") from error
    return path


def _entry(name: str) -> Dataset:
    by_folder = {entry.folder: entry for entry in DATASETS.values()}
    return by_folder[name] if name in tuple(by_folder) else DATASETS[one_of("name", name, DATASETS)]
