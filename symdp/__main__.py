"""``python -m symdp``."""

import sys

from symdp.cli import main

if __name__ == "__main__":
    sys.exit(main())
