"""Deterministic orchestration. Workflows see ids only, and do no I/O."""
