"""Makes the plan: which output tensor comes from what, and why the others are dropped."""
