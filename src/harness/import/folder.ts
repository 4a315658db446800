// The folder of an imported file. The names that it is asked for are relative to it.

import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { attempt, filesUnder, isFile, readInput } from "../../platform/files.js";
import { leaveOut, skip } from "./values.js";

export interface InputFile {
  /** The name to show. */
  file: string;
  bytes: Buffer;
  /** From the repository's root. Undefined if it is outside. */
  path: string | undefined;
}

const OUTSIDE = /^\.\.(\/|$)/;
const PART_OF_SKILL = /^(SKILL\.md$|(references|examples|scripts|assets)\/)/;
const TEST_DATA = /(^|\/)([\w.]+-evals|evals?|tests?|fixtures?|test[-_]?data)\//;

/** Files are shown relative to `cwd`. A suite names its input files relative to `root`. */
export class Folder {
  constructor(
    readonly path: string,
    private readonly cwd: string = path,
    private readonly root: string = cwd,
  ) {}

  /** Undefined for anything but a plain file. */
  read(name: string): InputFile | undefined {
    const place = resolve(this.path, name);
    if (!isFile(place)) return undefined;
    const [file, path] = [relative(this.cwd, place), relative(this.root, place)];
    return { file, bytes: readInput(place, file), path: OUTSIDE.test(path) ? undefined : path };
  }

  /** The names that a glob matches, sorted. */
  expand(pattern: string): string[] {
    const { base, glob } = picomatch.scan(pattern);
    if (glob === "") return [];
    const options = { recursive: /\/|\*\*/.test(glob), encoding: "utf8" } as const;
    return (attempt(() => readdirSync(resolve(this.path, base), options)) ?? [])
      .filter((name) => picomatch.isMatch(name, glob))
      .sort()
      .map((name) => join(base, name));
  }

  readAll(pattern: string): InputFile[] {
    return this.expand(pattern).flatMap((name) => this.read(name) ?? []);
  }

  /** The names by which a suite finds a case's file, or the files of a folder. */
  caseFiles(name: string): string[] {
    const { root, skill } = this;
    if (
      PART_OF_SKILL.test(name) &&
      ["SKILL.md", name].every((each) => !existsSync(join(skill, each)))
    )
      skip("it was not found, and is named like a part of the skill, which the runner is given");
    const path = this.find(name);
    // A case's files are frozen with its suite, so nobody could ever edit that part of the skill.
    const inSkill = `${relative(skill, path)}/`;
    if (existsSync(join(skill, "SKILL.md")) && !OUTSIDE.test(inSkill) && !TEST_DATA.test(inSkill))
      skip("it is part of the skill, which the runner is given anyway");
    if (isFile(path)) return [relative(root, path)];
    if (!TEST_DATA.test(`${relative(root, path)}/`))
      leaveOut("it is a folder outside the tests, and would be frozen. Name its files");
    const files = filesUnder(path).filter(isFile);
    if (files.length === 0) leaveOut("it is an empty folder");
    return files.map((each) => relative(root, each));
  }

  /** The content of a case's file, to be copied. */
  readCaseFile(name: string): Buffer {
    return this.read(this.find(name))?.bytes ?? leaveOut("it is not a file");
  }

  /** The files that lie with a file of tests, by their names. That file holds the answers. */
  readSiblings(tests: string): [string, Buffer][] {
    if (["SKILL.md", ".git"].some((name) => existsSync(join(this.path, name))))
      leaveOut("they lie among other files. Name each one");
    return filesUnder(this.path)
      .filter(isFile)
      .map((path) => relative(this.path, path))
      .filter((name) => name !== basename(tests))
      .map((name) => [name, this.readCaseFile(join(this.path, name))]);
  }

  private get skill(): string {
    return basename(this.path) === "evals" ? dirname(this.path) : this.path;
  }

  private find(name: string): string {
    const { skill, path: folder, root } = this;
    const path = [skill, folder, root].map((place) => resolve(place, name)).find(existsSync);
    if (path === undefined) leaveOut("it was not found");
    if (OUTSIDE.test(relative(realpathSync(root), realpathSync(path))))
      leaveOut("it is outside the repository");
    return path;
  }
}
