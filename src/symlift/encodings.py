"""Changes of encoding as values: section 4 of "The passive symmetries of machine learning".

An ``Encoding`` says how a table writes down the world. A ``Change`` leads from one encoding to
another. Changes invert, and compose where one ends at the encoding from which the other starts,
so they form a groupoid.
"""

from symlift._audit.encoding import Change, Encoding

__all__ = ["Change", "Encoding"]
