"""The statistics. Nothing here opens a file."""
