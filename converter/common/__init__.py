"""What every package uses: errors, limits, text, names, threads and child processes."""
