"""tenon beside PyTorch on one GPU. Needs only PyTorch and NumPy."""
