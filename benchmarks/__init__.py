"""Speed, measured beside the peers in one run. `make bench` runs them all; docs/benchmarks.md has the method."""
