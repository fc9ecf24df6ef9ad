"""`python -m regzoo`."""

import sys

from regzoo.cli import main

if __name__ == "__main__":
    sys.exit(main())
