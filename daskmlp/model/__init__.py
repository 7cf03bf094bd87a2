"""What a model is: schema, encoding, blocks and a head, and its file. It predicts with NumPy."""
