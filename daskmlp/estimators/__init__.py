"""scikit-learn's interface, the default recipe, and chunked prediction and metrics."""
