"""The scenes of ``symlift demo``. Each makes its data, fits them, and draws one row of the picture.

A scene returns a few lines of text, and the same as plain values.
"""
