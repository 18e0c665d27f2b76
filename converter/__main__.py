"""`python -m converter` is the command."""

import sys

from .cli import main

sys.exit(main())
