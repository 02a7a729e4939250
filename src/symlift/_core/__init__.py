"""What every part shares: model files, atomic writes, errors, streaming and linear algebra."""
