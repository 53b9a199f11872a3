"""The checks, one module or package for each family."""
