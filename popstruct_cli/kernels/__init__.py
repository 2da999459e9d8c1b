"""Compiled loops over bytes, with no knowledge of files or statistics."""
