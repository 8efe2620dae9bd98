"""A vector environment as other libraries want it. Each module imports its library, and so is imported on use."""
