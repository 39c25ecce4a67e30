"""The gateway as an MCP server: `route` at /mcp, and `relay` for stdio.

It speaks the protocol itself. The `mcp` package's server parses JSON leniently, which would let
duplicate keys through, and a server of tools alone needs only five methods and no sessions.
"""
