"""Recordings in the field's own formats. Each is opened by its own library, and read lazily.

To add a format, write a module like ``audio`` and list it in ``reading.FORMATS``.
"""
