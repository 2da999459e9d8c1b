"""The data that the other layers hand each other."""
