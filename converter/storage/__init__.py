"""Where bytes lie: folders, archives, URLs and the hub, and the files being written."""
