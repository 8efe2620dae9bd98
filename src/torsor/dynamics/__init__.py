"""The algorithms, each written once for one state of a `Tree`. They run on numbers and on traced arrays alike.

docs/reference/conventions.md defines the symbols. Quantities of bodies are in dictionaries by the body's number.
"""
