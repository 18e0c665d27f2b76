"""An optimizer's state in words that belong to no framework."""
