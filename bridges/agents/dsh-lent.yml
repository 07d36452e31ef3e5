- id: routedeck
  config: { lentToolsOnly: true }
- insert:
    - id: routedeck-tools
      name: "@deepseek-ai/dsh-mcp-client"
      config:
        serverName: folder
        transport: stdio
        command: !!js JSON.parse(process.env.ROUTEDECK_LENT_TOOLS).command
        args: !!js JSON.parse(process.env.ROUTEDECK_LENT_TOOLS).args
        toolCallTimeoutMs: 2000000000
        failOnStartupError: true
