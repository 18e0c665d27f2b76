"""Plans for a model whose architecture the registry knows."""
