// What a prompt or skill can make an agent run, or let it do, with no tool call to approve.

/** Front matter keys that start programs or lift permission checks. */
export const POWER_KEYS =
  /^(hooks|(mcp|lsp)[-_]?servers|permissions?|permission[-_]?mode|sandbox[-_]?mode|shell)$/i;

/**
 * Shell that is run while the text is loaded: !`command`, a block that opens with ```!, and
 * Gemini's !{command}. A code fence around one does not stop it.
 */
export function inlineCommands(text: string): { command: string; at: number }[] {
  const inline = [
    ...text.matchAll(/!`(?<=(?:^|\s|---|\$\w{1,9})..)(?=([^`]+)`)|```!([\s\S]*?)```/g),
  ].map((match) => ({
    command: (match[1] ?? match[2] ?? "").trim(),
    at: match.index,
  }));
  // Braces nest, so all up to the last one counts as the command.
  const at = /^["']?prompt["']?\s*=/m.test(text) ? text.indexOf("!{") : -1;
  const braced = at === -1 ? [] : [{ command: text.slice(at + 2, text.lastIndexOf("}")), at }];
  return [...inline, ...braced].filter(({ command }) => command !== "");
}
