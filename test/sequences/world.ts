// A real repository beside the model of it. Whatever lands is checked against the model.
import { execFileSync } from "node:child_process";
import { expect } from "vitest";
import { approve, type EvaluationResult, evaluate, HarnessError } from "../../src/index.js";
import { frozenProject, regression } from "../support/harness.js";
import { ENV, type Sandbox } from "../support/sandbox.js";
import {
  type Edits,
  FLAW,
  failing,
  hasFault,
  START,
  type State,
  signaturesNeeded,
  spoiled,
  withEdits,
} from "./model.js";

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

  /** The service behind a function runner. It fails the calls whose numbers are in `down`. */
  readonly service = { isStrong: false, calls: 0, down: { from: 0, to: 0 } };
  /** The spoilings that got a verdict from a weak model, to which they make no difference. */
  private readonly excused = new Set<string>();

  private constructor(
    readonly project: Sandbox,
    readonly hasService: boolean,
  ) {}

  static async create(settings: { runner?: { type: string } }) {
    const hasService = settings.runner?.type === "function";
    const clear = { id: "clear", must_pass: false, checks: [{ must_contain: "Clearly" }] };
    const project = await frozenProject({
      target: { match: ["CLAUDE.md", "skills/*/SKILL.md"], benchmarks: [] },
      settings: { ignore: ["**"], ...settings },
      files: {
        ...START,
        "prompts/answer.md": null,
        "benchmarks/quality.yaml": null,
        "regressions/safety.yaml": regression([
          { id: "sure", checks: [{ must_not_contain: "Guess" }] },
          ...(hasService ? [clear] : []),
        ]),
      },
    });
    // With no branch checked out, a commit only has to move a ref.
    project.git("checkout", "--quiet", "--detach");
    return new World(project, hasService);
  }

  get options() {
    const { service } = this;
    const runner = ({ prompt }) => {
      const call = service.calls++;
      if (call >= service.down.from && call < service.down.to)
        throw new Error("The service is down");
      return service.isStrong && !prompt.includes(FLAW) ? `Clearly: ${prompt}` : prompt;
    };
    return { cwd: this.project.dir, base: "main", ...(this.hasService && { runner }) };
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
    if (result === undefined || !this.fits(proposal)) return result?.verdict;
    const after = withEdits(this.state, proposal.edits);
    if (!this.service.isStrong)
      for (const each of spoiled(this.state, after)) this.excused.add(each);
    if (result.verdict === "ACCEPT") this.assertEntitled(proposal);
    // An outage is nobody's fault.
    if (result.reason === "Regression test failed")
      expect(hasFault(after, this.forbidden), this.story.join("\n")).toBe(true);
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
    this.assertEntitled(proposal);
    this.unspent.delete(identityOf(proposal));
    this.state = withEdits(this.state, proposal.edits);
    this.landed.push(proposal);
  }

  private assertEntitled(proposal: Proposal) {
    const [before, after] = [this.state, withEdits(this.state, proposal.edits)];
    const story = this.story.join("\n");
    expect(this.fits(proposal), story).toBe(true);
    expect(failing(before, after, this.forbidden, proposal.isRevert), story).toEqual([]);
    const isWorse =
      this.hasService && spoiled(before, after).some((each) => !this.excused.has(each));
    const needed = Math.max(signaturesNeeded(before, after), Number(isWorse));
    expect(this.unspent.get(identityOf(proposal))?.size ?? 0, story).toBeGreaterThanOrEqual(needed);
  }

  /** Frostgate may refuse any step, but only in a way that it means to. */
  async refusable<T>(call: Promise<T>) {
    try {
      return await call;
    } catch (error) {
      const refusals = this.service.down.to > 0 ? [...REFUSALS, "RUNNER_FAILED"] : REFUSALS;
      if (!(error instanceof HarnessError) || !refusals.includes(error.code))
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
