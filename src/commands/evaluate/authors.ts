// Where nobody says who proposes a change, git says who wrote it. Each is "NAME <ADDRESS>".

import type { Harness } from "../../domain/harness.js";
import { git, tryGit } from "../../platform/git/git.js";
import { sameName } from "../../platform/words.js";
import type { Project } from "../project/project.js";

/** Of the commits that `head` has and the base lacks. Merging the base into a branch writes nothing. */
export async function commitAuthors(
  { repository, base }: Project,
  head: string,
): Promise<string[]> {
  const format = "--format=%an <%ae>%n%(trailers:key=Co-authored-by,valueonly)";
  const range = `${base.commit}..${head}`;
  const listed = await git(repository.root, [
    "log",
    "--no-merges",
    "--no-show-signature",
    format,
    range,
    "--",
  ]);
  return listed.split("\n").filter(Boolean);
}

/** For what is not committed yet: whoever would be the author of its commit. */
export async function localAuthor({ repository }: Project): Promise<string[]> {
  return [(await tryGit(repository.root, ["var", "GIT_AUTHOR_IDENT"])).stdout.toString()];
}

/**
 * An approver is known by an author's name, first name, address, or the login in that address.
 * Where a `proposer` is named, only the author who is that person counts.
 */
export function approversAmong(
  { settings }: Harness,
  authors: readonly string[],
  proposer: string | undefined,
): string[] {
  const people = authors.map((author) => {
    const [, name = "", address = ""] = /^([^<]*)(?:<([^>]*)>)?/.exec(author) ?? [];
    const names = [name, name.split(" ")[0] ?? "", address, address.replace(/^\d+\+|@.*/g, "")];
    return (other: string): boolean => names.some((each) => sameName(each, other));
  });
  const proposers = people.filter((goesBy) => proposer === undefined || goesBy(proposer));
  return settings.approvers
    .filter(({ name }) => !sameName(name, proposer ?? ""))
    .filter(({ name, github = name }) => proposers.some((goesBy) => goesBy(name) || goesBy(github)))
    .map(({ name }) => name);
}
