"""What every layer builds on: kernels, vectors, records, threads and progress."""
