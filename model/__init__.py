"""Tensors in, scores out: graph operators, PseudoMetapathNet, training and the model file."""
