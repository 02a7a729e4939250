"""What distributions and maps share: whitened coordinates, and the spectrum of violations."""
