"""One reader for each file format, from a path to a ``Source``.

Text files and sheets share ``heading`` and ``body``. A new reader is listed in ``tables.reading``.
"""
