"""Collects, for each file that a framework writes, the tensors that it put there."""

import hashlib
import json

CASES = {}


def note(path, arrays, select=None, dtypes=None):
    """`dtypes` names those that numpy holds under another type."""
    CASES[f"{path} {select or ''}".strip()] = {
        "input": path,
        "select": select,
        "tensors": {
            name: {
                "dtype": (dtypes or {}).get(name, array.dtype.name),
                "shape": list(array.shape),
                "sha256": hashlib.sha256(array.tobytes()).hexdigest(),
            }
            for name, array in arrays.items()
        },
    }


def finish():
    print("RESULT", json.dumps(CASES), flush=True)
