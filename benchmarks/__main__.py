"""`python -m benchmarks [section[:filter] ...]` prints each section as a Markdown table."""

import importlib
import platform
import sys
import warnings

from regzoo.models.threads import CORES

SECTIONS = [
    "samplers",
    "first_run",
    "estimates",
    "paths",
    "responses",
    "groups",
    "interfaces",
    "scaling",
    "levels",
    "workflow",
    "questions",
    "partitioned",
    "sweep",
]


def main() -> int:
    warnings.simplefilter("ignore")
    print(f"{platform.machine()}, {CORES} cores, Python {platform.python_version()}")
    agreed = True
    for request in sys.argv[1:] or SECTIONS:
        section, _, wanted = request.partition(":")
        if section not in SECTIONS:
            sys.exit(f"There is no section {section!r}. There are: {', '.join(SECTIONS)}.")
        print(f"\n## {section}\n")
        for at, row in enumerate(importlib.import_module(f"benchmarks.{section}").rows(wanted)):
            if not at:
                print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
            print(f"| {' | '.join(row.values())} |", flush=True)
            agreed &= not any(value.startswith("NO") for value in row.values())
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main())
