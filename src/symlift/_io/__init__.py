"""Tables in, results and model files in and out."""
