"""`python -m tools.index` writes `mappings/index.json` anew, after a layout has changed."""

import json
from pathlib import Path

from converter.registry import name_index
from converter.registry.index import Registry

registry = Registry()
index = name_index.built([layout for name in registry.names() for layout in registry.layouts(name)])
Path(name_index.PATH).write_text(json.dumps(index, indent=0) + "\n")
