"""Connects to Temporal and runs the workflows and activities."""
