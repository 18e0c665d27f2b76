"""Tells the conventions the kind of each layer, for the models that the catalogue has."""
