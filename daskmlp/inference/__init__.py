"""What is done with a trained model where the chunks are: prediction, metrics, importance."""
