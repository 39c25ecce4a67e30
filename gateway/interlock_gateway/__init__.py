"""The HTTP API, the inbox, the MCP front, the command line and the embedded stack."""
