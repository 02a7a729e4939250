"""Recordings and maps as Python objects: opening them, joining them, and mending copies of them.

The ``*_objects`` modules each know one library's objects, and never import it to recognise them.
"""
