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
