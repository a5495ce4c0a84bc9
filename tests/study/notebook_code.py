"""Lets the tests reach the functions that live in one notebook or page."""

import sys
from types import ModuleType

import jupytext

from study.results import PROJECT


def definitions(path):
    """Run the cells tagged ``definitions``, and return what they define as a module."""
    module = sys.modules[path] = ModuleType(path)  # a dataclass looks its module up
    for cell in jupytext.read(PROJECT / path).cells:
        if "definitions" in cell.metadata.get("tags", []):
            exec(cell.source, vars(module))
    return module
