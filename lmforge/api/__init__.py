"""The Python API: a typed function for each command. docs/python.md has examples.

`__init__.pyi` lists the names. Each loads its own module when it is first used, so the n-gram
functions need no Pynini, and nothing but speech needs PyTorch. lazy-loader does the same, but only
for names from inside one package, and the result types are defined below this one.
"""

import ast
from importlib import import_module, resources


def _read_stub() -> dict[str, str]:
    """Return the module that defines each public name."""
    stub = ast.parse((resources.files(__name__) / "__init__.pyi").read_bytes())
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return {alias.name: str(node.module) for node in imports for alias in node.names}


_MODULES = _read_stub()
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
