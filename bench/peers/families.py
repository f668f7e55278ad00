"""Finds the modules of `speed` or `conformance`."""

import importlib
import pkgutil
from collections.abc import Iterator, Sequence
from types import ModuleType


def load(package: ModuleType, wanted: Sequence[str]) -> Iterator[tuple[str, ModuleType]]:
    """The wanted families, or all. Each is imported only when reached, as some peers take seconds to load."""
    known = [module.name for module in pkgutil.iter_modules(package.__path__) if not module.name.startswith("_")]
    if unknown := set(wanted) - set(known):
        raise SystemExit(f"no family named {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    for name in wanted or known:
        yield name, importlib.import_module(f"{package.__name__}.{name}")
