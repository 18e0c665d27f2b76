"""Waiting for the disk, so that what was written outlasts a power cut."""

import os

from ..common import system


def sync_tree(path: str) -> None:
    """A file, or a folder with all below it. Its own name in the folder above is left out."""
    for parent, folders, files in os.walk(path):
        for name in files + folders:
            system.sync(os.path.join(parent, name))
    system.sync(path)
