"""Scripts that run under each framework's own interpreter. They import nothing of ours."""
