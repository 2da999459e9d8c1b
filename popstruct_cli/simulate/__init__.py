"""Scenarios that produce Genotypes."""
