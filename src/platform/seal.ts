// Authenticated encryption, for text that must be kept as it was and may hold a secret.
import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";
import { attempt } from "./files.js";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** `context` is not stored, and `unseal` must be given the same one. */
export function seal(key: Buffer | string, content: Buffer | string, context: string = ""): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, fitted(key), nonce).setAAD(Buffer.from(context));
  const bytes = typeof content === "string" ? Buffer.from(content) : content;
  return Buffer.concat([nonce, cipher.update(bytes), cipher.final(), cipher.getAuthTag()]);
}

/** Undefined if it was altered, or sealed with another key or context. */
export function unseal(
  key: Buffer | string,
  sealed: Buffer,
  context: string = "",
): Buffer | undefined {
  return attempt(() => {
    const nonce = sealed.subarray(0, NONCE_BYTES);
    const cipher = createDecipheriv(CIPHER, fitted(key), nonce, { authTagLength: TAG_BYTES });
    cipher.setAAD(Buffer.from(context)).setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([cipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]);
  });
}

function fitted(key: Buffer | string): Buffer {
  return createHash("sha256").update(key).digest();
}
