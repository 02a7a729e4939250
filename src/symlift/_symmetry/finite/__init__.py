"""Finite symmetries: moments propose them, and held-out rows confirm them."""
