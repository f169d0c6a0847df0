"""Stands in for the Python modules of the dialects that jaxlib has none for.

The bindings look for a dialect's module whenever they make a view of one of its ops, as
`value.owner` does, until they find one. A search that fails costs fifty times the view.
"""

import sys
from types import ModuleType

from jaxlib.mlir._mlir_libs import _mlir


def register_stand_ins() -> None:
    """Ends the bindings' list of places to search with one that has an empty module for each."""
    for dialect in ("complex", "dtensor", "linalg", "tensor"):
        name = f"{__name__}.{dialect}"
        sys.modules[name] = ModuleType(name)
    _mlir.globals.append_dialect_search_prefix(__name__)
