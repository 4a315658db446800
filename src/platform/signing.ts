// SSH signatures (OpenSSH's PROTOCOL.sshsig), so that agents and hardware keys work and stock
// tools can check the archive.
import { type SpawnSyncReturns, spawnSync } from "node:child_process";
import { createHash, createPublicKey, verify } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isatty } from "node:tty";
import { HarnessError, systemCode } from "../errors.js";
import { attempt } from "./files.js";
import { withScratchSync } from "./process.js";
import { beforeBlocking } from "./signals.js";

const NAMESPACE = "frostgate";
const MAGIC = Buffer.from("SSHSIG");
const ARMOUR =
  /^-----BEGIN SSH SIGNATURE-----\n([A-Za-z0-9+/=\n]+)\n-----END SSH SIGNATURE-----\n?$/;

/** Signs with a private key, or with a public key whose private half is in the SSH agent. */
export function sign(message: string, keyFile: string): string {
  const hint = "Name your private SSH key, or the .pub file of a key that your SSH agent holds.";
  const refused = (message: string): HarnessError =>
    new HarnessError("SIGNATURE_REFUSED", { message, hint });
  if (!existsSync(keyFile)) throw refused(`The key file ${keyFile} does not exist.`);
  // Given a file, ssh-keygen keeps the terminal free to ask for a passphrase.
  return withScratchSync((folder) => {
    const file = join(folder, "message");
    writeFileSync(file, message);
    const { status, stderr } = sshKeygen(["-qY", "sign", "-n", NAMESPACE, "-f", keyFile, file]);
    if (status === 0) return readFileSync(`${file}.sig`, "utf8");
    const said = stderr.split(/\r?\n/).filter((line) => !line.startsWith("@"));
    throw refused(`Cannot sign with ${keyFile}: ${said.join(" ").trim()}`);
  });
}

/** The public key that made a signature over this message, or null if it does not verify. */
export function verifySignature(message: string, signature: string): string | null {
  const blob = Buffer.from(ARMOUR.exec(signature)?.[1] ?? "", "base64");
  if (blob.length < 10 || !blob.subarray(0, 6).equals(MAGIC) || blob.readUInt32BE(6) !== 1)
    return null;
  const [key, namespace, , hash, signed, ...extra] = wireStrings(blob.subarray(10)) ?? [];
  if (!key || !signed || extra.length > 0 || namespace?.toString() !== NAMESPACE) return null;
  const type = wireStrings(key)?.[0]?.toString() ?? "";
  const line = `${type} ${key.toString("base64")}`;
  // In process is fifty times faster than ssh-keygen, which an audit of a long archive needs.
  const isValid =
    type === "ssh-ed25519"
      ? verifyEd25519(message, key, String(hash), signed)
      : verifyWithKeygen(message, signature, line);
  return isValid ? line : null;
}

function verifyEd25519(message: string, key: Buffer, hash: string, signed: Buffer): boolean {
  const [type, bytes] = wireStrings(signed) ?? [];
  if (String(type) !== "ssh-ed25519" || !bytes || !["sha256", "sha512"].includes(hash))
    return false;
  const digest = createHash(hash).update(message).digest();
  const fields = [Buffer.from(NAMESPACE), Buffer.alloc(0), Buffer.from(hash), digest];
  const data = Buffer.concat([
    MAGIC,
    ...fields.flatMap((field) => [Buffer.of(0, 0, 0, field.length), field]),
  ]);
  const jwk = { kty: "OKP", crv: "Ed25519", x: wireStrings(key)?.[1]?.toString("base64url") };
  return (
    attempt(() => verify(null, data, createPublicKey({ key: jwk, format: "jwk" }), bytes)) ?? false
  );
}

function verifyWithKeygen(message: string, signature: string, key: string): boolean {
  if (!/^[\w@.-]+ \S+$/.test(key)) return false;
  return withScratchSync((folder) => {
    const [signers, file] = [join(folder, "signers"), join(folder, "signature")];
    writeFileSync(signers, `signer ${key}\n`);
    writeFileSync(file, signature);
    const args = ["-Y", "verify", "-n", NAMESPACE, "-I", "signer", "-f", signers, "-s", file];
    return sshKeygen(args, message).status === 0;
  });
}

export function sshKeygen(args: readonly string[], input?: string): SpawnSyncReturns<string> {
  const stdin = input !== undefined ? "pipe" : isatty(0) ? "inherit" : "ignore";
  // On a terminal it may wait for a passphrase.
  if (stdin === "inherit") beforeBlocking();
  const result = spawnSync("ssh-keygen", args, {
    input,
    encoding: "utf8",
    stdio: [stdin, "pipe", "pipe"],
  });
  if (systemCode(result.error) !== "ENOENT") return result;
  throw new HarnessError("SIGNATURE_REFUSED", {
    message: "ssh-keygen is not installed, and signatures need it.",
    hint: "Install the openssh-client package (OpenSSH 8.2 or later).",
  });
}

/** A public key as "type base64", without its comment. Null if the line is not one. */
export function parsePublicKey(line: string): string | null {
  const [type = "", encoded = ""] = line.trim().split(/\s+/);
  const blob = Buffer.from(encoded, "base64");
  const [named, ...material] = wireStrings(blob) ?? [];
  const known = /^(ssh-(ed25519|rsa)|ecdsa-sha2-nistp\d+|sk-[\w-]+@openssh\.com)$/.test(type);
  if (!known || named?.toString() !== type || material.length === 0) return null;
  // Encoding it again gives one key one spelling, so it cannot be listed under two names.
  return `${type} ${blob.toString("base64")}`;
}

/** Splits SSH's wire format, a run of length-prefixed strings. Null if it is malformed. */
export function wireStrings(bytes: Buffer): Buffer[] | null {
  const strings: Buffer[] = [];
  let at = 0;
  while (at < bytes.length) {
    if (at + 4 > bytes.length) return null;
    const end = at + 4 + bytes.readUInt32BE(at);
    if (end > bytes.length) return null;
    strings.push(bytes.subarray(at + 4, end));
    at = end;
  }
  return strings;
}
