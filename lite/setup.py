"""Builds the packages of the folder above, under this folder's metadata."""

import runpy
import sys

if "sdist" in sys.argv:
    sys.exit("re2-keras-lite is built only as a wheel, from a clone: pip wheel --no-deps ./lite")
runpy.run_path("../setup.py")
