"""Speed, measured beside Pinocchio in one run. `make bench` runs them all; docs/benchmarks.md has the method."""
