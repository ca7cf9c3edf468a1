"""The simulator's side of learning: surveys, the model cache, Gymnasium, training and the oracle."""
