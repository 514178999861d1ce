"""Read and write file formats: convert bytes to arrays, and arrays to bytes."""
