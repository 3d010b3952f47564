"""numba's disk cache, guarded against stale and damaged files.

numba notices a change only in a kernel's own source file, and runs whatever it finds in the cache. So the files
are named after everything that is compiled into them, and are used only while they match a checksum.
"""

import hashlib
import inspect
import marshal
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

import numba


class KernelCache:
    """One kernel and its files. Raises RuntimeError or OSError if they have no usable folder."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        digest = hashlib.sha256(repr((numba.__version__, options)).encode())
        for part in _compiled_parts(function, set()):
            digest.update(part)
        name = function.__name__
        function.__qualname__ = f"{name}.{digest.hexdigest()[:16]}"  # numba names the files after this
        self.compiled = numba.njit(cache=True, **options)(function)
        self.n_signatures = 0

        module = Path(inspect.getfile(function)).stem
        self.folder = Path(self.compiled.stats.cache_path)
        self.prefix = f"{module}.{function.__qualname__}"
        if not self._checksum_file().exists():
            for path in self.folder.glob(f"{module}.{name}.*"):  # of earlier versions too
                path.unlink(missing_ok=True)

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """Run the kernel, and vouch for any code that numba saved on the way."""
        try:
            if self.n_signatures:
                result = self.compiled(*args, **kwargs)
            else:
                result = _in_one_stack_chunk(self.compiled, *args, **kwargs)
        except OSError:  # the code was compiled but could not be saved, and has not run yet
            result = self.compiled(*args, **kwargs)
        if len(self.compiled.overloads) > self.n_signatures:
            self.n_signatures = len(self.compiled.overloads)
            with suppress(OSError):
                self._checksum_file().touch()
        return result

    def _checksum_file(self) -> Path:
        """An empty file whose name holds the checksum of the kernel's files as they are now."""
        digest = hashlib.sha256()
        for path in sorted(self.folder.glob(f"{self.prefix}-*.nb[ic]")):
            digest.update(path.read_bytes())
        return self.folder / f"{self.prefix}.{digest.hexdigest()[:16]}.checksum"


def _in_one_stack_chunk(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `function` below a large frame, for which Python sets aside a chunk of stack with as much to spare.

    Otherwise each call across the end of a small chunk maps and frees memory (CPython's gh-142183). In numba's deep
    recursion that can take a fifth of the compiling time.
    """
    return function(*args, **kwargs)


_in_one_stack_chunk.__code__ = _in_one_stack_chunk.__code__.replace(co_stacksize=2**16)


def _compiled_parts(value: Any, seen: set[Any]) -> Iterator[bytes]:
    """The bytecode of a function and of those that it calls, and the constants that they read.

    These are the objects in memory. The source files may have been upgraded since they were imported.
    """
    value = inspect.unwrap(value)
    if not inspect.isfunction(value):
        with suppress(TypeError, pickle.PicklingError):  # a module, whose constants are listed one by one
            yield pickle.dumps(value)
        return
    if value in seen:
        return
    seen.add(value)
    yield marshal.dumps(value.__code__, 2)  # later formats depend on reference counts

    scope, names = value.__globals__, sorted(_names(value.__code__))
    used = [scope[name] for name in names if name in scope]
    for module in filter(inspect.ismodule, list(used)):
        used += [vars(module)[name] for name in names if name in vars(module)]
    used += [cell.cell_contents for cell in value.__closure__ or ()]
    used += value.__defaults__ or ()
    # The fields of a named tuple are compiled to their positions.
    used += [x._fields for x in scope.values() if inspect.isclass(x) and hasattr(x, "_fields")]
    for each in used:
        yield from _compiled_parts(each, seen)


def _names(code: CodeType) -> set[str]:
    """The global and attribute names in `code`, with those of its comprehensions and inner functions."""
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)
