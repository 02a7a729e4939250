"""First guesses at the unmixing matrix."""
