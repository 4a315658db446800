import { InvalidArgumentError } from "commander";
import type { ExpandOptions, Shortcuts } from "../../commands/expand/expand.js";
import { HarnessError } from "../../errors.js";
import { type Invocation, type Program, repeated, VERDICT } from "./action.js";

type Pairs = Record<string, string>;

interface Flags extends ExpandOptions, Omit<Shortcuts, "set" | "addApprover"> {
  set?: Pairs;
  addApprover?: Pairs;
}

const ON_A_SUITE = ["addCases", "replaceCase", "relax"] as const;
const SHORTCUTS = [
  ...ON_A_SUITE,
  "set",
  "addApprover",
  "raiseQuorums",
  "recovering",
  "raiseMinimums",
  "move",
] as const;

export function addExpandCommand(program: Program): void {
  program
    .command("expand")
    .description(
      "change the harness: by a flag for an everyday change, or by any request in a file",
    )
    .argument("[file]", "an expansion request")
    .option("--add-cases <file>", "add the cases in a file to --suite", once)
    .option(
      "--replace-case <file>",
      "retire the cases of these ids, and add these corrections",
      once,
    )
    .option(
      "--relax <case>",
      "let a flaky test reject only when it gets worse; may be repeated",
      repeated,
    )
    .option("--suite <id>", "the suite of those cases", once)
    .option(
      "--set <key=value>",
      "change a setting, such as runner.model or gates.ID.timeout; may be repeated",
      pairs("KEY=VALUE"),
    )
    .option(
      "--add-approver <name=file>",
      "add a person by their public SSH key; may be repeated",
      pairs("NAME=FILE"),
    )
    .option("--raise-quorums", "raise the quorums that were fitted to fewer people")
    .option("--recovering", "where the base is under a minimum, let better changes land")
    .option("--raise-minimums", "lift the minimums to what the base holds safely")
    .option(
      "--move <old=new>",
      "move a subject with its suites and history; may be repeated",
      pairs("OLD=NEW"),
    )
    .option("-m, --message <text>", "why, for the CHANGELOG")
    .option("--key <file>", "an approver's SSH key: also sign, and apply if that makes the quorum")
    .option("--branch <name>", "with --key, commit onto a new branch, for a pull request")
    .option("--proposer <name>", "who asks (default: agent, or the holder of --key)")
    .option("--all", "agree to the paid calls that measure today's base and open reviews")
    .runs(async ({ args: [file], options }: Invocation<Flags>) => {
      checkUsage(file, options);
      const { chore, expand } = await import("../../commands/expand/expand.js");
      return file === undefined
        ? chore(await readShortcuts(options), { ...options, message: options.message ?? "" })
        : expand(file, options);
    }, VERDICT);
}

function checkUsage(file: string | undefined, flags: Flags): void {
  const isGiven = (name: keyof Flags): boolean => flags[name] !== undefined;
  if (SHORTCUTS.some(isGiven) === (file !== undefined)) {
    throw new HarnessError("USAGE", {
      message: "`expand` takes either a request file, or flags such as --add-cases or --set.",
      hint: "`frostgate expand --help` lists those flags.",
    });
  }
  if (isGiven("suite") && !ON_A_SUITE.some(isGiven)) {
    throw new HarnessError("USAGE", {
      message: "--suite goes with --add-cases, --replace-case or --relax.",
      hint: "Add one of those, or leave it out.",
    });
  }
}

async function readShortcuts(flags: Flags): Promise<Shortcuts> {
  const { addCases, replaceCase, relax, suite, raiseQuorums, recovering, raiseMinimums, move } =
    flags;
  const { parseSetting } = await import("../../commands/expand/settings.js");
  const { publicKeysIn } = await import("../../commands/init/approvers.js");
  const read = <T>(
    given: Pairs | undefined,
    parse: (key: string, text: string) => T,
  ): Record<string, T> =>
    Object.fromEntries(Object.entries(given ?? {}).map(([key, text]) => [key, parse(key, text)]));
  const set = read(flags.set, parseSetting);
  const addApprover = read(flags.addApprover, (_name, file) => publicKeysIn(".", file));
  return {
    addCases,
    replaceCase,
    relax,
    suite,
    set,
    addApprover,
    raiseQuorums,
    recovering,
    raiseMinimums,
    move,
  };
}

/** Left to itself, commander would keep the last value and drop the others without a word. */
function once(value: string, earlier: string | undefined): string {
  if (earlier === undefined) return value;
  throw new InvalidArgumentError("Give it once, and run a second command for the other.");
}

function pairs(shape: string): (value: string, earlier?: Pairs) => Pairs {
  return (value, earlier = {}) => {
    const [, left, right] = /^\s*([^=]*[^=\s])\s*=\s*(.*\S)\s*$/s.exec(value) ?? [];
    if (left === undefined || right === undefined)
      throw new InvalidArgumentError(`Write it as ${shape}.`);
    if (Object.hasOwn(earlier, left)) throw new InvalidArgumentError(`${left} is given twice.`);
    return { ...earlier, [left]: right };
  };
}
