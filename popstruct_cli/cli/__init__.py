"""The commands: the only layer that prints or exits. NumPy is imported only once a command runs."""
