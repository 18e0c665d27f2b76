"""What every room uses: errors, limits, text, names, threads and child processes."""
