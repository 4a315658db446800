// A scripted model on loopback, for the real Claude Code and Codex. The benchmark uses it too.
import { once } from "node:events";
import { createServer } from "node:http";

/** What every answer says that it took. */
export const TOKENS = { input: 1000, output: 100 };

const usage = { input_tokens: TOKENS.input, output_tokens: TOKENS.output };

/**
 * `script` gets a call and gives the steps of the agent's turn, of which the next one is taken:
 * {say}, {shell}, {skill}, {tool, input}, {code} for Codex, {refuse},
 * {status, body?, wait?}, {streamError} or {hang}. In a call, `text` is the whole
 * request, `turn` counts from 0, and `made` is the number of tool calls so far in this turn.
 */
export async function startAgentModel(script) {
  const model = { url: "", calls: [], script, close: () => server.close().closeAllConnections() };
  const server = createServer(async (request, response) => {
    const chunks = await request.toArray().catch(() => undefined);
    if (chunks === undefined) return;
    const text = Buffer.concat(chunks).toString();
    const body = JSON.parse(text);
    const wire = request.url.includes("/messages") ? messages : responses;
    const said = wire.said(body);
    const turn = said.filter((kind) => kind === "text").length;
    const made = said.length - 1 - said.lastIndexOf("text");
    const call = { headers: request.headers, body, text, turn, made };
    const id = `call_${model.calls.push(call)}`;
    const steps = await model.script(call);
    const step = steps[Math.min(made, steps.length - 1)];
    if (step.hang) return;
    if (step.status !== undefined) {
      response.writeHead(step.status, {
        "content-type": "application/json",
        "retry-after-ms": step.wait ?? 0,
      });
      response.end(JSON.stringify(step.body ?? { error: { type: "error", message: "Not now" } }));
      return;
    }
    response.writeHead(200, { "content-type": "text/event-stream", "retry-after": "0" });
    for (const event of wire.events(step, id, body))
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  model.url = `http://127.0.0.1:${server.address().port}`;
  return model;
}

const messages = {
  said: (body) =>
    body.messages
      .filter(({ role }) => role === "assistant")
      .map(({ content }) => (content.at(-1).type === "tool_use" ? "call" : "text")),
  events({ say, shell, skill, tool, input: given, preface, refuse, streamError }, id, { model }) {
    const message = { id: `msg_${id}`, type: "message", role: "assistant", content: [] };
    const start = {
      type: "message_start",
      message: { ...message, model, usage: { ...usage, output_tokens: 1 } },
    };
    if (streamError) return [start, { type: "error", error: { type: streamError, message: "No" } }];
    const [name, input] = tool
      ? [tool, given]
      : skill
        ? ["Skill", { skill }]
        : ["Bash", { command: shell }];
    const [content_block, delta, stop_reason] =
      say === undefined
        ? [
            { type: "tool_use", id, name, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(input) },
            "tool_use",
          ]
        : [
            { type: "text", text: "" },
            { type: "text_delta", text: say },
            refuse ? "refusal" : "end_turn",
          ];
    const before = preface
      ? [
          [
            { type: "text", text: "" },
            { type: "text_delta", text: preface },
          ],
        ]
      : [];
    return [
      start,
      ...[...before, [content_block, delta]].flatMap(([content_block, delta], index) => [
        { type: "content_block_start", index, content_block },
        { type: "content_block_delta", index, delta },
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: TOKENS.output } },
      { type: "message_stop" },
    ];
  },
};

const responses = {
  said: (body) =>
    body.input.flatMap(({ type, role }) =>
      /_call$/.test(type) ? "call" : role === "assistant" ? "text" : [],
    ),
  events({ say, refuse, streamError, ...call }, id, body) {
    const start = { type: "response.created", response: { id, model: body.model } };
    if (streamError) {
      const error = { code: streamError, message: "No" };
      return [start, { type: "response.failed", response: { id, error } }];
    }
    const content = [
      refuse ? { type: "refusal", refusal: say } : { type: "output_text", text: say },
    ];
    const item =
      say === undefined
        ? { call_id: id, ...codexCall(call, body) }
        : { type: "message", id, role: "assistant", content };
    const total_tokens = TOKENS.input + TOKENS.output;
    return [
      start,
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage: { ...usage, total_tokens } } },
    ];
  },
};

/** Its current models call most tools from a script. Earlier ones call them directly. */
function codexCall({ shell, skill, code, namespace, tool = "exec_command", input }, body) {
  const cmd = skill ? `cat .agents/skills/${skill}/SKILL.md` : shell;
  const args = JSON.stringify(input ?? { cmd });
  if (namespace || body.tools)
    return { type: "function_call", namespace, name: tool, arguments: args };
  const script = code ?? `const got = await tools.${tool}(${args}); text(got.output ?? got);`;
  return { type: "custom_tool_call", name: "exec", input: script };
}
