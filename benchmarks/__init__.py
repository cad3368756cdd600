"""Run one with `python -m benchmarks.NAME`. `make peers` installs what they compare against."""
