"""Drawing the counterparts of the two papers' figures into a folder."""

import inspect
import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from hypertempo.core.checks import one_of
from hypertempo.core.errors import HypertempoError
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.figures import hoad, pithon_data, pithon_model
from hypertempo.figures.marks import numbers
from hypertempo.figures.setting import Setting
from hypertempo.readwrite.atomic import atomic_write, check_writable

FIGURES: dict[str, Callable[[Setting], Figure]] = {
    "pithon-1": pithon_model.states,
    "pithon-2": pithon_model.collaboration,
    "pithon-3": pithon_model.density,
    "pithon-4": pithon_model.correlation,
    "pithon-5": pithon_data.search,
    "pithon-6": pithon_data.orders,
    "pithon-7": pithon_data.cross_order,
    "pithon-8": pithon_data.correlation,
    "hoad-1": hoad.degrees,
    "hoad-2": hoad.percolation,
    "hoad-3": hoad.projection,
}
PRINT_STYLE: Any = {"font.size": 8, "axes.titlesize": 8, "legend.fontsize": 7, "savefig.dpi": 200, "pdf.fonttype": 42}


class Reproduction(NamedTuple):
    """The files of each figure that was drawn, and for each other one, what it lacked."""

    drawn: dict[str, list[Path]]
    missing: dict[str, str]


def reproduce(
    folder: str | os.PathLike[str],
    figures: Iterable[str] = (),
    *,
    full: bool = False,
    seed: Seed = 0,
    executor: Executor | None = None,
) -> Reproduction:
    """Draw the counterparts of the PITHON paper's Figs. 1 to 8 and the HOAD paper's Figs. 1 to 3.

    Each gives a PDF, a PNG, its numbers as CSV, and a caption that says where it differs from the paper.
    A figure whose data cannot be had is reported in `missing`, and the rest are still drawn.

    Parameters
    ----------
    folder : path
    figures : iterable of str
        Such as "pithon-2" and "hoad-1". By default all.
    full : bool
        Use the PITHON paper's run lengths, and a million nodes for HOAD.
    seed, executor
        As in `sim.ensemble`.

    Returns
    -------
    Reproduction
        `drawn` has the files of each figure, and `missing` says what each other figure lacked.
    """
    asked = [figures] if isinstance(figures, str) else list(figures)
    names = [one_of("A figure", name.lower(), FIGURES) for name in asked or FIGURES]
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HypertempoError(f"Cannot make the folder {folder} ({error.strerror}). Choose another.") from error
    check_writable(folder / f"{names[0]}.pdf")
    setting = Setting(full, fix_seed(seed), executor)
    result = Reproduction({}, {})
    with matplotlib.rc_context(PRINT_STYLE), progress("figures", len(names)) as bar:
        for name in names:
            try:
                figure = FIGURES[name](setting)
            except HypertempoError as error:
                result.missing[name] = str(error)
            else:
                result.drawn[name] = _save(figure, inspect.getdoc(FIGURES[name]) or "", folder / name)
            bar.update()
    return result


def _save(figure: Figure, caption: str, stem: Path) -> list[Path]:
    writers: dict[str, Callable[[Path], object]] = {
        ".pdf": lambda path: figure.savefig(path, format="pdf"),
        ".png": lambda path: figure.savefig(path, format="png"),
        ".csv": numbers(figure).write_csv,
        ".txt": lambda path: path.write_text(caption + "\n", encoding="utf-8"),
    }
    for suffix, write in writers.items():
        with atomic_write(stem.with_suffix(suffix)) as temporary:
            write(temporary)
    return [stem.with_suffix(suffix) for suffix in writers]
