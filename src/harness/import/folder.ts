// The folder of an imported file. The names that it is asked for are relative to it.

import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { attempt, filesUnder, readInput } from "../../platform/files.js";
import { leaveOut } from "./values.js";

export interface InputFile {
  /** The name to show. */
  file: string;
  bytes: Buffer;
  /** From the repository's root. Undefined if it is outside. */
  path: string | undefined;
}

const OUTSIDE = /^\.\.(\/|$)/;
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
    const { path: folder, root } = this;
    const skill = basename(folder) === "evals" ? dirname(folder) : folder;
    const path = [skill, folder, root].map((place) => resolve(place, name)).find(existsSync);
    if (path === undefined) leaveOut("it was not found");
    if (OUTSIDE.test(relative(root, path))) leaveOut("it is outside the repository");
    // A case's files are frozen with its suite, so nobody could ever edit that part of the skill.
    const inSkill = `${relative(skill, path)}/`;
    if (existsSync(join(skill, "SKILL.md")) && !OUTSIDE.test(inSkill) && !TEST_DATA.test(inSkill))
      leaveOut("it is part of the skill, which the runner is given anyway");
    if (isFile(path)) return [relative(root, path)];
    if (!TEST_DATA.test(`${relative(root, path)}/`))
      leaveOut("it is a folder outside the tests, and would be frozen. Name its files");
    const files = filesUnder(path).filter(isFile);
    if (files.length === 0) leaveOut("it is an empty folder");
    return files.map((each) => relative(root, each));
  }
}

function isFile(path: string): boolean {
  return attempt(() => statSync(path).isFile()) ?? false;
}
