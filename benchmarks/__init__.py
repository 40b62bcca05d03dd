"""dmxlite raced against its fastest peers. Run `python -m benchmarks`."""
