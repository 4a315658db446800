// A real repository beside the model of it. Whatever lands is checked against the model.
import { execFileSync } from "node:child_process";
import { expect } from "vitest";
import { approve, type EvaluationResult, evaluate, HarnessError } from "../../src/index.js";
import { frozenProject, regression } from "../support/harness.js";
import { ENV, type Sandbox } from "../support/sandbox.js";
import { type Edits, failing, START, type State, signaturesNeeded, withEdits } from "./model.js";

export interface Proposal {
  branch: string;
  edits: Edits;
  /** The edits that would undo it. */
  undo: Edits;
  isRevert: boolean;
  /** Its latest review. */
  id?: string;
}

export class World {
  state: State = START;
  readonly forbidden = ["Guess"];
  readonly proposals: Proposal[] = [];
  readonly landed: Proposal[] = [];
  /** For a failure's message. */
  readonly story: string[] = [];
  /** By change, who has signed it since it last landed. */
  private readonly unspent = new Map<string, Set<string>>();

  private constructor(readonly project: Sandbox) {}

  static async create(settings: object) {
    const project = await frozenProject({
      target: { match: ["CLAUDE.md", "skills/*/SKILL.md"], benchmarks: [] },
      settings: { ignore: ["**"], ...settings },
      files: {
        ...START,
        "prompts/answer.md": null,
        "benchmarks/quality.yaml": null,
        "regressions/safety.yaml": regression([
          { id: "sure", checks: [{ must_not_contain: "Guess" }] },
        ]),
      },
    });
    // With no branch checked out, a commit only has to move a ref.
    project.git("checkout", "--quiet", "--detach");
    return new World(project);
  }

  get options() {
    return { cwd: this.project.dir, base: "main" };
  }

  /** One commit on top of main, by one process. */
  commit(branch: string, edits: Edits, merged?: string) {
    const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}\n`;
    const input = [
      `commit refs/heads/${branch}\ncommitter Test <test@localhost> now\n`,
      data(`Step ${this.story.length}`),
      "from refs/heads/main^0\n",
      merged === undefined ? "" : `merge refs/heads/${merged}^0\n`,
      ...Object.entries(edits).map(([path, text]) =>
        text === null ? `D ${path}\n` : `M 644 inline ${path}\n${data(text)}`,
      ),
    ].join("");
    const args = ["fast-import", "--quiet", "--date-format=now"];
    execFileSync("git", args, { cwd: this.project.dir, env: ENV, input });
  }

  /** Commits the edits on a branch. With `revert`, that gets them their first verdict. */
  async propose(edits: Edits, revert?: () => Promise<EvaluationResult>) {
    const undo = Object.fromEntries(
      Object.keys(edits).map((path) => [path, this.state[path] ?? null]),
    );
    const proposal: Proposal = {
      branch: `p${this.proposals.length}`,
      edits,
      undo,
      isRevert: revert !== undefined,
    };
    this.proposals.push(proposal);
    this.story.push(`${proposal.branch} is ${JSON.stringify(edits)}`);
    this.commit(proposal.branch, edits);
    return { proposal, verdict: await this.evaluate(proposal, revert) };
  }

  async evaluate(
    proposal: Proposal,
    submit = () => evaluate({ ...this.options, head: proposal.branch }),
  ) {
    const result = await this.refusable(submit());
    proposal.id = result?.id ?? proposal.id;
    this.story.push(`${proposal.branch} is evaluated: ${result?.id} ${result?.reason}`);
    return result?.verdict;
  }

  async sign(proposal: Proposal, who: string) {
    if (proposal.id === undefined) return undefined;
    const options = { ...this.options, key: this.project.key(who).file, reason: "Read it." };
    const result = await this.refusable(approve(proposal.id, options));
    if (result === undefined) return undefined;
    this.story.push(`${who} signs ${proposal.id}`);
    const key = identityOf(proposal);
    this.unspent.set(key, (this.unspent.get(key) ?? new Set()).add(who));
    return result.verdict;
  }

  /** Whether main holds the files that the proposal started from. */
  fits({ undo }: Proposal) {
    return Object.entries(undo).every(([path, text]) => (this.state[path] ?? null) === text);
  }

  /** Records that a proposal reached main, and checks that it was entitled to. */
  land(proposal: Proposal, how: string) {
    this.story.push(`${proposal.branch} lands by ${how}`);
    const [before, after] = [this.state, withEdits(this.state, proposal.edits)];
    const story = this.story.join("\n");
    expect(this.fits(proposal), story).toBe(true);
    expect(failing(before, after, this.forbidden, proposal.isRevert), story).toEqual([]);
    const signed = this.unspent.get(identityOf(proposal))?.size ?? 0;
    expect(signed, story).toBeGreaterThanOrEqual(signaturesNeeded(before, after));
    this.unspent.delete(identityOf(proposal));
    this.state = after;
    this.landed.push(proposal);
  }

  /** Frostgate may refuse any step, but only in a way that it means to. */
  async refusable<T>(call: Promise<T>) {
    try {
      return await call;
    } catch (error) {
      if (!(error instanceof HarnessError) || !REFUSALS.includes(error.code))
        throw new Error(this.story.join("\n"), { cause: error });
      this.story.push(`refused: ${error.message}`);
      return undefined;
    }
  }
}

const REFUSALS: string[] = ["CANNOT_APPLY", "EMPTY_CHANGE", "REVIEW_CLOSED", "SIGNATURE_REFUSED"];

function identityOf({ edits, undo }: Proposal) {
  return JSON.stringify(
    Object.keys(edits)
      .sort()
      .map((path) => [path, undo[path], edits[path]]),
  );
}
