"""Each `python -m benchmarks.NAME` prints a Markdown table, and takes `--quick`."""
