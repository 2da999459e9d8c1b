"""Passes over blocks of variants, within a budget of threads and memory."""
