"""The PyTorch modules: invariants, functions of them, and Hamiltonian flow."""
