"""scikit-learn's interface, its settings, and the default recipe."""
