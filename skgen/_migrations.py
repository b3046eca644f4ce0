"""What it takes to open the models of earlier releases."""

import sys

from . import ensemble
from ._tables import standardizer

# Format-1 pickles name these modules.
sys.modules["skgen._standardizer"] = standardizer
sys.modules["skgen.neural._ensemble"] = ensemble
