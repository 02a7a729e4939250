"""The neural solver of the lifting paper. Every module but ``settings`` needs PyTorch."""
