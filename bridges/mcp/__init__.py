"""The MCP server: the plugins' tools, as translations to engine requests and views."""
