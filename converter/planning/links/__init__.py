"""Links between tensors: reads them from mapping files, assembles them, and writes such files."""
