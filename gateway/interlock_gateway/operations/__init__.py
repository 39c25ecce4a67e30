"""Running the gateway: processes, logs, metrics, spans, diagnosis and backups."""
