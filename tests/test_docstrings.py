"""The examples of the public classes, which pytest misses as their ``__module__`` is ``skgen``."""

import doctest

import numpy as np
import pytest

import skgen

PUBLIC = {name: getattr(skgen, name) for name in skgen.__all__}
EXAMPLES = [
    found
    for cls in PUBLIC.values()
    if isinstance(cls, type)
    for found in doctest.DocTestFinder().find(cls, module=False, globs=PUBLIC | {"np": np})
    if found.examples
]


@pytest.mark.parametrize("docstring", EXAMPLES, ids=lambda found: found.name)
def test_example(docstring):
    doctest.DebugRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(docstring)
