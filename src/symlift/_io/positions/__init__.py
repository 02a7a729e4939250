"""Files of sensor positions: reading a map, and writing it back mended in the same format.

To add a format, write a module like ``probes`` and call it from ``maps``.
"""
