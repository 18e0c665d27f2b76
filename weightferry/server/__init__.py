"""The HTTP service, under a name that a user's own `server.py` cannot hide."""

import os

# Its modules lie in the folder `server`, beside this package, and import one another relatively.
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
__path__ = [os.path.join(os.path.dirname(_PACKAGE), "server")]
