"""The private modules that format-1 pickles name; later formats name only ``skgen``."""

import sys

MOVED = ["_neighborhoods", "_report", "_scorer", "_standardizer", "neural._ensemble"]

sys.modules.update({f"skgen.{name}": sys.modules["skgen"] for name in MOVED})
