"""Speed, measured beside the peers. `make bench` runs them all; docs/reference/benchmarks.md has the method."""
