"""Population structure from genotypes."""

__version__ = "0.1.0"
