"""Find the symmetries in data, and build models that respect them.

The public names are listed in ``__init__.pyi`` and imported on first use, which keeps the command
line quick to start and PyTorch optional.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
