// Who approves. Only public keys are ever written anywhere.
import { existsSync, readFileSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { join, resolve } from "node:path";
import type { Approver } from "../../domain/settings.js";
import { badUsage } from "../../errors.js";
import { unique } from "../../platform/collections.js";
import { attempt } from "../../platform/files.js";
import { asText } from "../../platform/formats/decode.js";
import { tryGit } from "../../platform/git/git.js";
import { parsePublicKey } from "../../platform/signing.js";
import { quote, sameName } from "../../platform/words.js";
import type { Setup } from "./files.js";

export interface ApproverOptions {
  /** Your SSH key's file, or false to enrol none. Default: git's signing key, or the one in ~/.ssh. */
  key?: string | false | undefined;
  /** Your name as an approver. Default: git's `user.name`. */
  name?: string | undefined;
  /** Other people, each as NAME=FILE. */
  approver?: readonly string[] | undefined;
  /** Asked before a key that was only found is enrolled. Default: yes. */
  confirm?: ((question: string) => Promise<boolean>) | undefined;
}

const USUAL_KEYS = ["id_ed25519_sk", "id_ed25519", "id_ecdsa_sk", "id_ecdsa", "id_rsa"];

export async function findApprovers(
  { cwd, notes }: Setup,
  options: ApproverOptions,
): Promise<Approver[]> {
  const others = (options.approver ?? []).map((spelled) => {
    const [, name, file] = /^\s*([^=]*[^=\s])\s*=(.+)$/.exec(spelled) ?? [];
    if (name !== undefined && file !== undefined)
      return { name, file, keys: publicKeysIn(cwd, file) };
    throw badUsage(
      `${quote(spelled)} names no approver.`,
      "Write --approver NAME=FILE, where FILE is that person's public SSH key.",
    );
  });
  const enrolled = others.flatMap(({ keys }) => keys);
  const people = [(await ownKey(cwd, options, enrolled)) ?? [], others].flat();
  const approvers: Approver[] = [];
  for (const { name, file, keys } of people) {
    const known = approvers.find((each) => sameName(each.name, name));
    if (known === undefined) approvers.push({ name, keys: unique(keys) });
    else known.keys = unique([...known.keys, ...keys]);
    notes.push(`${name} approves with the key in ${file}.`);
  }
  if (people.length === 0)
    notes.push(
      "No SSH key is enrolled, so nobody can approve a change. Before you freeze, make one with `ssh-keygen -t ed25519`, and add its .pub line to `approvers`.",
    );
  return approvers;
}

async function ownKey(
  cwd: string,
  { key, name: given, confirm }: ApproverOptions,
  enrolled: readonly string[],
): Promise<(Approver & { file: string }) | undefined> {
  if (key === false) return undefined;
  const name =
    given?.trim() ||
    (await gitSetting(cwd, "user.name")) ||
    (attempt(() => userInfo().username) ?? "owner");
  if (key !== undefined) return { name, file: key, keys: publicKeysIn(cwd, key) };
  const usual = USUAL_KEYS.map((key) => `~/.ssh/${key}.pub`);
  const files = [await gitSetting(cwd, "user.signingkey"), ...usual];
  for (const file of files.filter(Boolean)) {
    const keys = attempt(() => publicKeysIn(cwd, file));
    if (keys === undefined) continue;
    if (keys.some((found) => enrolled.includes(found))) return undefined;
    const isWanted = (await confirm?.(`Enrol ${file} as the key of ${name}?`)) ?? true;
    return isWanted ? { name, file, keys } : undefined;
  }
  return undefined;
}

/** The keys in a .pub file, one a line. Given a private key's file, those in the .pub beside it. */
export function publicKeysIn(cwd: string, file: string): string[] {
  const path = file.startsWith("~/") ? join(homedir(), file.slice(2)) : resolve(cwd, file);
  const bytes = attempt(() => readFileSync(existsSync(`${path}.pub`) ? `${path}.pub` : path));
  const text = (bytes && asText(bytes)) ?? file.replace(/^key::/, "");
  const keys = text.split("\n").flatMap((line) => parsePublicKey(line) ?? []);
  if (keys.length > 0) return keys;
  throw badUsage(
    `${file} ${bytes === undefined ? "cannot be read" : "holds no public SSH key"}.`,
    "Name a .pub file. `ssh-keygen -y -f KEY > KEY.pub` writes the one for a private key.",
  );
}

async function gitSetting(cwd: string, name: string): Promise<string> {
  return (await tryGit(cwd, ["config", "--get", name])).stdout.toString().trim();
}
