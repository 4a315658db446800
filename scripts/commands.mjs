// Prints docs/commands.md from the built command's own help. A test fails when the two differ.
import cli from "../dist/cli.cjs";

async function help(...words) {
  const printed = [];
  const printer = new cli.Printer({ write: (text) => printed.push(text) }, process.stderr);
  await cli.run([...words, "--help"], printer, new AbortController().signal);
  return printed
    .join("")
    .replace(/\nGlobal Options:\n( .*\n)+/, "")
    .replace(/^ {2}-h, --help .*\n/m, "")
    .replace(/\nOptions:\n(?! )/, "");
}

const commandsIn = (text) => [...text.matchAll(/^ {2}([a-z]+) /gm)].map(([, name]) => name);
const block = (text) => `\`\`\`text\n${text.trim()}\n\`\`\`\n`;

async function section(...words) {
  const text = await help(...words);
  const inner = commandsIn(text.split("Commands:")[1] ?? "").filter((name) => name !== "help");
  return inner.length > 0 ? sections(inner, words) : `## ${words.join(" ")}\n\n${block(text)}`;
}

async function sections(names, outer = []) {
  return (await Promise.all(names.map((name) => section(...outer, name)))).join("\n");
}

const top = await help();
console.log(`# Commands

Made by \`node scripts/commands.mjs > docs/commands.md\`. Results go to stdout, and progress to stderr.
\`NO_COLOR\` turns colour off, and \`FROSTGATE_DEBUG=1\` adds a stack trace to an error.

${block(top)}
${(await sections(commandsIn(top))).trimEnd()}`);
