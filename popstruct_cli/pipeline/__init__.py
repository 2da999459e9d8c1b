"""Steps composed from methods; the single commands and `run` both call them."""
