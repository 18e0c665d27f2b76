"""Programs that maintain the project, and are not installed with it."""
