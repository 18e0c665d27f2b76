"""A plan as a file, which `--save-plan` writes and `--plan` reads."""
