// A harness plugin for what its ACP server lacks: live text, token counts and a tool allow-list.

export const name = "routedeck";
export const inject = ["tools"];

const KINDS = { "text-delta": "agent_message_chunk", "reasoning-delta": "agent_thought_chunk" };
const OURS = /^mcp__(folder__(read|glob|grep|write|edit|shell)|probe__qualification_echo)$/;

function notify(method, params) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method, params })}\n`);
}

function send(agent, sessionUpdate, text, _meta) {
  const update = { sessionUpdate, content: { type: "text", text }, _meta };
  notify("session/update", { sessionId: agent.session.id, update });
}

function counted({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }) {
  const input = inputTokens + cacheReadTokens + cacheWriteTokens;
  return {
    inputTokens: input,
    outputTokens,
    totalTokens: input + outputTokens,
    cachedReadTokens: cacheReadTokens,
    cachedWriteTokens: cacheWriteTokens,
  };
}

export function apply(ctx, config) {
  const steps = new WeakMap();
  const relay = ({ agent, frame: { type, turn, step, chunk } }) => {
    if (type === "start") {
      // A step that starts twice is a retry, so its earlier text is discarded.
      if (steps.get(agent) === `${turn}.${step}`) send(agent, KINDS["text-delta"], "", { reset: true });
      steps.set(agent, `${turn}.${step}`);
    }
    if (chunk?.type in KINDS) send(agent, KINDS[chunk.type], chunk.text, { live: true });
    if (chunk?.type === "usage") send(agent, KINDS["text-delta"], "", { usage: counted(chunk.usage) });
  };
  ctx.on("agent/assistant-stream", relay, { global: true });

  if (config?.lentToolsOnly) {
    // No other plugin can overrule a guard. The second part only hides the refused tools.
    ctx.tools.guard(({ name }) => (OURS.test(name) ? undefined : "That tool is not available."));
    ctx.on("system-prompt/assemble", async (_assembly, _context, next) => {
      const assembled = await next();
      return { ...assembled, tools: assembled.tools.filter(({ name }) => OURS.test(name)) };
    }, { global: true });
  }

  // The server answers while the user's providers and our tools are still loading.
  ctx.root.loader.await().then(() => notify("_routedeck/loaded", {}));
}
