"""What it takes to open the models of earlier releases.

Each module here upgrades one kind of saved state, with plain functions that `upgrades` registers.
A new constructor parameter needs none, unless old models must differ from its default.
"""

from . import (  # noqa: F401
    ensemble,
    laws,
    modules,
    reference,
    tables,
)
