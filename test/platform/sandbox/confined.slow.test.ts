// What a command can and cannot do when its harness says nothing about the sandbox.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, cpSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { frozenProject, PROMPT, type Story } from "../../support/harness.js";
import { modelServer } from "../../support/model-server.js";
import { processesWith, uniqueSleep } from "../../support/processes.js";
import { ENV, HAS_BUBBLEWRAP, ROOT, type Sandbox } from "../../support/sandbox.js";
import { only, until } from "../../support/stories.js";

const NOBODY = 65534;
const USERS = process.getuid?.() === 0 ? [0, NOBODY] : [undefined];
const HAS_VENV = spawnSync("python3", ["-c", "import venv"]).status === 0;

const SCRIPT = "prompts/work.sh";

/** The runner runs the subject, which is a script. */
function scriptProject({ settings, files }: Story = {}, checks: object[] = []) {
  const story = only([{ id: "a", checks: [{ must_contain: ["ok"] }, ...checks] }]);
  const runner = { type: "command", command: ["sh", "-c", 'exec bash "$FROSTGATE_TARGET"'] };
  return frozenProject({
    target: story.target,
    settings: { runner: { ...runner, deterministic: true }, ...settings },
    files: { ...story.files, [PROMPT]: null, [SCRIPT]: "echo ok\n", ...files },
  });
}

/** The first row of `try`, through the built command, as that user. */
function tryAs(uid: number | undefined, project: Sandbox, script: string, env = {}) {
  project.write({ [SCRIPT]: script });
  // Another user may not be able to read the build where it is.
  for (const name of ["dist", "package.json"])
    cpSync(join(ROOT, name), join(project.outside, name), { recursive: true });
  if (uid) execFileSync("chown", ["-R", `${uid}`, project.outside]);
  const { stdout, stderr } = spawnSync(
    process.execPath,
    ["../dist/frostgate.cjs", "try", "--format", "json"],
    { cwd: project.dir, env: { ...ENV, HOME: project.outside, ...env }, uid, encoding: "utf8" },
  );
  const [row] = JSON.parse(stdout).rows ?? [];
  if (row === undefined) throw new Error(stdout + stderr);
  return { ...row, all: JSON.stringify(row) };
}

describe.skipIf(!HAS_BUBBLEWRAP)("by default, a command", () => {
  it("cannot write outside its workspace, and is told which setting allows it", async () => {
    const project = await scriptProject({ files: { "../notes/kept.txt": "mine" } });
    const kept = project.path("../notes/kept.txt");
    const { exit, benchmarks } = await project
      .write({ [SCRIPT]: `echo x > ../../outside.txt || echo x > ${kept} || exit 1; echo ok` })
      .evaluate();
    expect([exit, project.read(kept)]).toEqual([1, "mine"]);
    expect(JSON.stringify(benchmarks)).toContain("sandbox.write");
  });

  it("can write the folders that the harness names", async () => {
    const project = await scriptProject({ settings: { sandbox: { write: ["~/.cache/app"] } } });
    tryAs(undefined, project, `echo x > ${project.outside}/.cache/app/file && echo ok`);
    expect(project.read("../.cache/app/file")).toBe("x\n");
  });

  it("is not confined under sandbox: false, and the verdict says so", async () => {
    const runner = { type: "command", command: ["sh", "-c", 'sh "$FROSTGATE_TARGET"'] };
    for (const settings of [{ sandbox: false }, { runner: { ...runner, sandbox: false } }]) {
      const project = await scriptProject({ settings });
      project.write({ [SCRIPT]: `touch ${project.path("../written")}; echo ok` });
      expect((await project.evaluate()).sandbox).toBe(false);
      expect(project.exists("../written")).toBe(true);
    }
  });

  it.each(USERS)(
    "of user %s reads no suite, archive, copy of the repository or key",
    async (uid) => {
      const project = await scriptProject({ files: { ".gitignore": ".env" } });
      project.git("worktree", "add", "--quiet", "../linked");
      project.git("clone", "--quiet", "--bare", ".", "../origin.git");
      project.git("remote", "add", "origin", "../origin.git");
      const others = ["archive/ledger/note", ".env", "../.ssh/id", "../.netrc", "../data/recorder"];
      project.write(Object.fromEntries([...others, "../data/open"].map((path) => [path, "text"])));
      const paths = [
        ...["benchmarks/quality.yaml", ".git/HEAD", "../linked/benchmarks/quality.yaml"],
        ...["../origin.git/HEAD", "../first.key", "../data/open", ...others],
      ].map((path) => project.path(path));
      const script = `for path in ${paths.join(" ")}; do grep -qs . $path && echo $path; done
      grep CapEff /proc/self/status | grep [1-9]; true`;
      const env = { FROSTGATE_RECORDER_KEY: "../data/recorder" };
      expect(tryAs(uid, project, script, env).shown.trim()).toBe(project.path("../data/open"));
    },
  );

  it("is shown the path in a variable that it is given, and none in the name of a subject", async () => {
    const command = ["sh", "-c", 'cat "$DATA" "$(dirname "$DATA")/../.ssh/id"; true'];
    const project = await scriptProject({
      settings: { runner: { type: "command", command, env: ["DATA"] } },
      files: { "../.data/word": "ok", "../.ssh/id": "a key" },
    });
    project.write({ [`prompts/a:${project.path("../.ssh/id")}`]: "Text" });
    expect(
      tryAs(undefined, project, "echo ok\n", { DATA: project.path("../.data/word") }).shown,
    ).toBe("ok");
  });

  it("confines a check's script too, which may run what the subject wrote", async () => {
    const project = await scriptProject({}, [{ command: ["sh"] }]);
    const written = project.path("../written");
    expect(tryAs(undefined, project, `echo 'touch ${written}; # ok'`).pass).toBe(false);
    expect(project.exists(written)).toBe(false);
  });

  it("reaches a server, the project's packages and a temporary folder", async () => {
    const model = await modelServer(() => "ok");
    const project = await scriptProject({
      files: {
        ".gitignore": "node_modules\n",
        "node_modules/ask/index.js": `exports.url = "${model.url}/chat/completions";`,
        "ask.mjs": `import { url } from "ask";
          const body = JSON.stringify({ messages: [{ role: "user", content: "Hi" }] });
          console.log(await (await fetch(url, { method: "POST", body })).text());`,
      },
    });
    project.write({ [SCRIPT]: "mktemp && touch /dev/shm/x ~/x x && node ask.mjs" });
    const { benchmarks } = await project.evaluate();
    expect([benchmarks.quality.passed, model.calls.length]).toEqual([1, 1]);
  });

  it.skipIf(!HAS_VENV)(
    "runs in a virtual environment, whose editable install is its own side",
    async () => {
      const project = await scriptProject({
        files: { ".gitignore": ".venv\n", "src/app.py": "word = 'ok'\n" },
      });
      for (const folder of [".venv", "../.envs/app"]) {
        execFileSync("python3", ["-m", "venv", "--without-pip", project.path(folder)]);
        const where = "import site; print(site.getsitepackages()[0])";
        const packages = execFileSync(project.path(`${folder}/bin/python`), ["-c", where]);
        project.write({ [`${packages.toString().trim()}/app.pth`]: project.path("src") });
      }
      const code = "-c 'import app; print(app.word)'";
      const PATH = `${project.path("../.envs/app/bin")}:${ENV.PATH}`;
      const row = tryAs(undefined, project, `.venv/bin/python ${code}; python ${code}`, { PATH });
      expect(row.shown.trim()).toBe("ok\nok");
    },
  );

  it("finds a program on PATH with the files that it was installed with, less its login", async () => {
    const project = await scriptProject({
      settings: { runner: { type: "command", command: ["my-agent"] } },
      files: {
        "../.tools/bin/my-agent":
          '#!/bin/sh\ncat "$(dirname "$0")/../share/word" "$(dirname "$0")/../login"; true',
        "../.tools/share/word": "ok",
        "../.tools/login": "a key",
      },
    });
    chmodSync(project.path("../.tools/bin/my-agent"), 0o755);
    const PATH = `${project.path("../.tools/bin")}:${ENV.PATH}`;
    expect(tryAs(undefined, project, "", { PATH }).shown).toBe("ok");
    expect((await project.json(["try"])).message).toContain("my-agent: it was not found");
  });
});

// Each of these stops by itself at a few times its limit, should the sandbox fail to stop it.
describe.skipIf(!HAS_BUBBLEWRAP).each(USERS)("a trial of user %s fails at its limit", (uid) => {
  const sandbox = { processes: 40, memory_mb: 100, disk_mb: 10 };
  const hold = (mb: number) => `perl -e '$x = "x"; $x x= ${mb} << 20; sleep 20'`;
  const sleep = uniqueSleep().replace("300", "20");

  it.each([
    [
      "forks",
      "processes",
      `grow() { (($1)) && { grow $(($1 - 1)) & grow $(($1 - 1)) & }; exec setsid -w ${sleep}; }; (grow 6)`,
    ],
    ["takes memory", "memory_mb", hold(300)],
    ["shares memory out", "memory_mb", `for n in 1 2 3 4 5 6; do ${hold(50)} & done; wait`],
    ["writes one file", "disk_mb", "head -c 40M /dev/zero > big"],
    ["writes many files", "disk_mb", "for n in $(seq 40); do head -c 1M /dev/zero > /tmp/$n; done"],
    ["writes a file whose name is not UTF-8", "disk_mb", "head -c 40M /dev/zero > $'caf\\xe9'"],
    [
      "writes files that it has deleted",
      "disk_mb",
      `for n in 3 4 5 6; do eval "exec $n> f"; rm f; head -c 8M /dev/zero >&$n; done; ${sleep}`,
    ],
  ])("when it %s", async (_how, limit, script) => {
    const project = await scriptProject({ settings: { sandbox } });
    const { pass, all } = tryAs(uid, project, `${script}; echo ok`);
    expect([pass, all]).toEqual([false, expect.stringContaining(`sandbox.${limit}`)]);
    await until(() => processesWith(sleep).length === 0);
  });

  it("but not below them, where memory that processes share counts once", async () => {
    const project = await scriptProject({ settings: { sandbox } });
    const script = `head -c 5M /dev/zero > f; perl -e '$x = "x"; $x x= 40 << 20; fork; fork; sleep 1' && echo ok`;
    expect(tryAs(uid, project, script).pass).toBe(true);
  });
});
