"""Isolate the imports and the output of a user's rule file from the rest of the process."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
lazy import ctypes

# The packages that a file in a rule's directory never replaces once they are imported.
PROTECTED_PACKAGES = sys.stdlib_module_names | {"__main__", "hopcli", "numpy"}
C_LIBRARY = "ucrtbase" if sys.platform == "win32" else None

# `sys.path`, `sys.modules` and stdout belong to the process, so one thread at a time changes them.
_process_lock = threading.RLock()


@dataclass(frozen=True)
class RuleEnvironment:
    """The `directory` of a rule, and the `modules` that the rule has imported from it.

    Those are in `sys.modules` only while the rule runs, so two rules can each have a utils.py.
    """

    directory: Path
    modules: dict[str, ModuleType] = field(default_factory=dict)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make the directory's modules importable in the block, and send its output to stderr."""
        with _process_lock, self._swap_modules(), _redirect_output():
            yield

    @contextmanager
    def _swap_modules(self) -> Iterator[None]:
        """Replace the imported modules that the directory shadows with the rule's own."""
        shadowed_packages = {
            name
            for name in _get_imported_packages() - PROTECTED_PACKAGES
            if self._has_package(name) and not self._is_imported_from_directory(name)
        }
        shadowed_modules = _remove_packages(shadowed_packages)
        shared_packages = _get_imported_packages()
        sys.modules.update(
            (name, module)
            for name, module in self.modules.items()
            if name.partition(".")[0] not in shared_packages
        )
        sys.path.insert(0, str(self.directory))
        try:
            yield
        finally:
            new_packages = _get_imported_packages() - shared_packages
            own_packages = set(filter(self._is_imported_from_directory, new_packages))
            self.modules.update(_remove_packages(own_packages))
            sys.modules.update(shadowed_modules)
            with suppress(ValueError):  # the rule may have removed it
                sys.path.remove(str(self.directory))

    def _has_package(self, name: str) -> bool:
        """Return whether the directory has a module or a regular package called `name`."""
        paths = self.directory / f"{name}.py", self.directory / name / "__init__.py"
        return any(map(os.path.isfile, paths))

    def _is_imported_from_directory(self, name: str) -> bool:
        """Return whether the imported top-level module `name` is an entry of the directory."""
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if spec is None:
            return False
        locations = spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])
        return any(Path(location).parent.resolve() == self.directory for location in locations)


def _get_imported_packages() -> set[str]:
    """Return the top-level names in `sys.modules`."""
    return {name.partition(".")[0] for name in list(sys.modules)}


def _remove_packages(packages: set[str]) -> dict[str, ModuleType]:
    """Remove the top-level `packages` and their submodules from `sys.modules`, and return them."""
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def _redirect_output() -> Iterator[None]:
    """Redirect `sys.stdout` to stderr, and descriptor 1 too, since C code writes to that."""
    with ExitStack() as stack:
        with suppress(OSError):  # a closed descriptor needs no redirection
            _flush_stdout()
            saved_descriptor = os.dup(1)
            stack.callback(os.close, saved_descriptor)
            os.dup2(2, 1)
            stack.callback(os.dup2, saved_descriptor, 1)
            stack.callback(_flush_stdout)
        stack.enter_context(redirect_stdout(sys.stderr))
        yield


def _flush_stdout() -> None:
    """Write the output that Python and the C library have buffered for descriptor 1."""
    if sys.__stdout__ and not sys.__stdout__.closed:
        sys.__stdout__.flush()
    ctypes.CDLL(C_LIBRARY).fflush(None)
