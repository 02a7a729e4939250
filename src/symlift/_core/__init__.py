"""What every part shares: verdicts, expressions, errors, files, threads and linear algebra."""
