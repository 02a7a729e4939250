"""PyTorch modules: ``symlift.nn.lifting`` and ``symlift.nn.equivariant``."""
