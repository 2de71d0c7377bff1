"""Generated traffic with known attacks, for the demo, the tests and the benchmarks."""
