"""`ml-assisted`: an LSTM that predicts the next best cell, pre-trained on several sites and adapted to each."""
