"""How often each test finds the true number of PCs in simulated data."""
