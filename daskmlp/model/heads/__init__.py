"""What a model predicts. Each module here is found by itself, and holds one kind of head."""
