"""Tensors in, scores out: graph operators, PseudoMetapathNet, TICL, training and the model file."""
