"""numpy loads .npz files. It has no recipe, since weightferry's own Python has it."""
