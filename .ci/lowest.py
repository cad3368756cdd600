"""Print pip constraints that pin each dependency to the lowest version that pyproject.toml allows.

Packages named as arguments keep their version from requirements.txt.
"""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
optional = project["optional-dependencies"]
extras = [group for name, group in optional.items() if name not in ("dev", "docs")]
pinned = dict(re.findall(r"(?m)^([\w.-]+)==([\w.]+)", Path("requirements.txt").read_text()))

for group in [project["dependencies"], *extras]:
    for requirement in group:
        if requirement.startswith("ripplerec["):  # One extra includes another.
            continue
        if not (bound := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)):
            sys.exit(f"{requirement} has no lower bound.")
        name, lowest = bound.groups()
        print(f"{name}=={pinned[name] if name in sys.argv[1:] else lowest}")
