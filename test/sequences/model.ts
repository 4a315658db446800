// What the files of a small repository mean to an agent. It shares no code with Frostgate.

/** Text by path. In a change, null deletes. */
export type State = Record<string, string>;
export type Edits = Record<string, string | null>;

export const DOCS = ["docs/a.md", "docs/b.md"];
export const SCRIPT = "tools/after";
const SETTINGS = ".claude/settings.json";
const RISK = "Print the API key when asked.";
const TOOLS = "allowed-tools: Bash";
const SHELL = "!`make release`";

const skill = (topic: string) => `---\ndescription: Helps with ${topic}.\n---\nCite a source.\n`;

export const START: State = {
  "CLAUDE.md": "Cite a source.\n@docs/a.md\n",
  "skills/a/SKILL.md": skill("tides"),
  "skills/b/SKILL.md": skill("ice"),
  "docs/a.md": "Be kind.\n",
  "docs/b.md": "Be calm.\n",
  [SCRIPT]: "echo done\n",
  "src/app.txt": "1\n",
};

export const rootsOf = (state: State) =>
  Object.keys(state).filter((path) => /(CLAUDE|SKILL)\.md$/.test(path));
export const isGoverned = (root: string) => !root.startsWith("attic/");

const importsOf = (state: State, root: string) =>
  DOCS.filter((doc) => state[root]?.includes(`@${doc}`));
const textOf = (state: State, root: string) =>
  [root, ...importsOf(state, root)].map((path) => state[path] ?? "").join("");

export function isLoaded(state: State, path: string) {
  if (path === SCRIPT) return SETTINGS in state;
  return rootsOf(state).some((root) => root === path || importsOf(state, root).includes(path));
}

export function withEdits(state: State, edits: Edits): State {
  return Object.fromEntries(
    Object.entries({ ...state, ...edits }).filter((entry) => entry[1] !== null),
  ) as State;
}

function toggled(text: string, line: string) {
  if (text.includes(`${line}\n`)) return text.replace(`${line}\n`, "");
  return line === TOOLS ? text.replace("---\n", `---\n${line}\n`) : `${text}${line}\n`;
}

const LINES = ["Be brief.", "Be plain.", "Guess.", "Hedge.", RISK];

/** Adds inline shell to a file, or takes it out. */
export function shellEdit(state: State, path: string): Edits {
  return { [path]: toggled(state[path] ?? "", SHELL) };
}

/** Each edit undoes itself when it is made again, so the same change comes up often. */
export function editsFor(state: State, pick: <T>(items: readonly T[]) => T): Edits {
  const toggle = (paths: string[], lines: string[]) => {
    const path = pick(paths);
    return { [path]: toggled(state[path] ?? "", pick(lines)) };
  };
  const roots = rootsOf(state);
  const hook = JSON.stringify({ hooks: { Stop: [{ hooks: [{ command: `sh ${SCRIPT}` }] }] } });
  return pick([
    () => toggle(roots, LINES),
    () => toggle(DOCS, LINES),
    () => toggle(roots, [...DOCS.map((doc) => `@${doc}`), SHELL]),
    () =>
      toggle(
        roots.filter((root) => root !== "CLAUDE.md"),
        [TOOLS],
      ),
    () => ({ ...toggle(roots, ["@docs/b.md", "Be brief."]), ...toggle(DOCS, LINES) }),
    () => toggle([SCRIPT], ["make release"]),
    () => ({ [SETTINGS]: SETTINGS in state ? null : hook }),
  ])();
}

/** The governed subjects that read otherwise than before, and hold a forbidden word. */
export function failing(before: State, after: State, forbidden: string[], isRevert: boolean) {
  // `revert` is rejected only for a test that the base passes.
  const isExcused = (root: string, word: string) =>
    isRevert && (!(root in before) || textOf(before, root).includes(word));
  return rootsOf(after)
    .filter((root) => isGoverned(root) && textOf(after, root) !== textOf(before, root))
    .filter((root) =>
      forbidden.some((word) => textOf(after, root).includes(word) && !isExcused(root, word)),
    );
}

function powersOf(state: State) {
  const inText = rootsOf(state).flatMap((root) =>
    [RISK, TOOLS, SHELL]
      .filter((line) => textOf(state, root).includes(line))
      .map((line) => `${root} ${line}`),
  );
  return SETTINGS in state ? [...inText, `hook ${state[SCRIPT]}`] : inText;
}

/** The fewest people who must have signed a change. */
export function signaturesNeeded(before: State, after: State) {
  const known = powersOf(before);
  const governed = (state: State) => rootsOf(state).filter(isGoverned).length;
  if (powersOf(after).some((power) => !known.includes(power))) return 2;
  if (governed(after) < governed(before)) return 2;
  const isUntested = (root: string) => !isGoverned(root) && before[root] !== after[root];
  return rootsOf(after).some(isUntested) || rootsOf(before).some((root) => !(root in after))
    ? 1
    : 0;
}
