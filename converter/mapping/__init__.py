"""From mapping files to a plan: which output tensor is made from what."""
