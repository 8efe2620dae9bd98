"""What a set of contacts can hold."""
