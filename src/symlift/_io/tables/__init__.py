"""Reading a table of samples from a file, and choosing its columns.

``reading`` picks one of the ``formats`` by the file's suffix, and makes a ``Table`` of the cells
that it finds. Commands choose that table's columns through ``columns``.
"""

from symlift._io.source import ReadOptions
from symlift._io.tables.reading import read_table, table_of
from symlift._io.tables.table import Table

__all__ = ["ReadOptions", "Table", "read_table", "table_of"]
