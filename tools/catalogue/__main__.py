"""`python -m tools.catalogue [LIBRARY | config_keys | loading]` generates the catalogue anew."""

import subprocess
import sys

from converter.frameworks import environments

interpreter = environments.find("torch")
command = [interpreter.python, "-m", "tools.catalogue.generate", *sys.argv[1:]]
sys.exit(subprocess.call(command, env={**interpreter.variables(), "HF_HUB_OFFLINE": "1"}))
