"""What all three models need: kinds of input, their checks, and tests of a fit."""
