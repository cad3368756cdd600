"""Run one with `python -m benchmarks.NAME`. `make peers` installs what they compare against."""

from importlib.util import find_spec

if find_spec("ripplerec"):  # The peers' environments lack it.
    from ripplerec import process

    process.tune()
