"""Print pip constraints that hold each dependency in pyproject.toml at its lowest version."""

import re
import sys
import tomllib
from pathlib import Path

_LOWER_BOUND = re.compile(r"([\w.-]+)(?:\[.*\])?\s*(?:>=|==)\s*([\w.]+)")


def main() -> None:
    pyproject = Path(__file__).parents[1] / "pyproject.toml"
    project = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]
    for requirement in project["dependencies"]:
        bound = _LOWER_BOUND.match(requirement)
        if bound is None:
            sys.exit(f"pyproject.toml: give {requirement} a lower bound, straight after its name")
        print(f"{bound[1]}=={bound[2]}")


if __name__ == "__main__":
    main()
