"""The picture that ``symlift demo`` draws."""
