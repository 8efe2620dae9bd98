"""Files to and from models, and tables of numbers."""
