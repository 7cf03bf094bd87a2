"""What a perceptron is: architecture, activations, losses, forward pass and model file."""
