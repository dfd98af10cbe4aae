"""What the flaws of a recording explain: the clock, mixing, noise and filtering."""
