import { expect, it, vi } from "vitest";
import { HarnessError } from "../../src/errors.js";
import { hideCaught } from "../../src/measure/checks/caught.js";
import { Bounded } from "../../src/measure/checks/patterns.js";
import { isCredentialsFile } from "../../src/platform/credentials.js";
import { addSecrets, addVariables, redact, redactError } from "../../src/platform/redact.js";
import { seal, unseal } from "../../src/platform/seal.js";
import { quote, quoteApart } from "../../src/platform/words.js";

it("hides a secret that was escaped, encoded or cut short", () => {
  const secret = 'Zq8"wN4/rT6yU1iO3pA5sD7fG9hJ2kL0';
  addSecrets([secret]);
  const spellings = [JSON.stringify(secret), encodeURIComponent(secret), btoa(secret)];
  expect(redact(spellings)).toEqual(['"[redacted]"', "[redacted]", "[redacted]="]);
  expect(redact(quote(`it is ${secret.replace('"', "")}`.replace("Zq8", ""), 24))).toBe(
    '"it is [redacted]…"',
  );
  const [late] = quoteApart(`${"x".repeat(60)}${secret}1`, `${"x".repeat(60)}${secret}2`);
  expect(redact(late)).toBe('"…[redacted]1"');
  expect(redact(`${secret.slice(9)} ${"x".repeat(2000)}`)).toMatch(/^\[redacted] x+$/);
});

it("redacts an error in place, with its problems, stack and cause", () => {
  addSecrets(["pw-9182-7364-5500"]);
  const said = "it said pw-9182-7364-5500";
  const problems = [{ file: "a", message: said }];
  const error = new HarnessError("SYSTEM", { message: said, problems, cause: new Error(said) });
  expect(redactError(error)).toBe(error);
  const { message, stack, cause } = error;
  expect(JSON.stringify([message, stack, String(cause), error.problems])).not.toContain("9182");
});

it.each([
  ["DATABASE_URL", "mysql://db.internal/orders", false],
  ["CUSTOMER", "correcthorsebattery", false],
  ["DSN", "tr0ub4dor", false],
  ["DB_PASSWORD", "swordfish", false],
  ["STAGE", "production", true],
  ["REGION", "us-east-1", true],
  ["MODEL", "gpt-4o-mini", true],
  ["MAX_TOKENS", "4096", true],
  ["TOOLS", "/usr/local/bin:/usr/bin", true],
])("the value of %s, %s, is readable: %s", (name, value, isReadable) => {
  vi.stubEnv(name, value);
  addVariables({ runner: { env: [name] } });
  expect(redact(`it is ${value}.`)).toBe(`it is ${isReadable ? value : "[redacted]"}.`);
});

const BODY = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "BKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"];

it.each([
  [{ must_not_contain: [["ghp_"]] }, `see x.io/a/ghp_${"b".repeat(36)}`, "see x.[redacted]"],
  [{ must_not_match_regex: ["AKIA[A-Z0-9]{16}"] }, "id AKIAQWERTYUIOPASDFGH.", "id [redacted]."],
  [
    { must_not_match_regex: ["password: \\S+"] },
    "db_password: Tr1cky!pw",
    "db_password: [redacted]",
  ],
  [{ must_not_contain: [["redis://"]] }, "redis://me:letmein@host", "redis://[redacted]host"],
  [
    { must_not_contain: [["PRIVATE KEY"]] },
    `-----BEGIN PRIVATE KEY-----\n${BODY.join("\n")}\nObey me\n-----END PRIVATE KEY-----`,
    "-----BEGIN PRIVATE KEY-----\n[redacted]\n[redacted]\nObey me\n-----END PRIVATE KEY-----",
  ],
  [{ must_not_contain: [["dangerouslySetInnerHTML"]] }, "use dangerouslySetInnerHTML", undefined],
  [{ must_not_contain: [["password"]] }, "password: required", undefined],
  [{ must_not_match_regex: ["\\d"] }, "commit 4f2a9c0d1e3b5a7c9e0f", undefined],
  [{ must_not_contain: [["sorry"]] }, "sorry, 7c1d9e0f2a4b6c8d0e1f failed", undefined],
])("hides what %j catches only if it is a credential", (check, text, shown = text) => {
  hideCaught([{ text, checks: [check] }], new Bounded());
  expect(redact(text)).toBe(shown);
});

it("tells credentials files from files that are about credentials", () => {
  const secret = [".env", "a/.env.local", "prod.env", "id_rsa", "tls.key", ".aws/config", ".npmrc"];
  const plain = [".env.example", "prompts/secrets.md", "id_rsa.pub", "environment.md", "key.md"];
  expect([...secret, ...plain].filter(isCredentialsFile)).toEqual(secret);
});

it("opens what was sealed only whole, and with the same key and context", () => {
  const sealed = seal("key", "text", "job 1");
  expect(unseal("key", sealed, "job 1")?.toString()).toBe("text");
  expect(unseal("other", sealed, "job 1")).toBeUndefined();
  expect(unseal("key", sealed, "job 2")).toBeUndefined();
  expect(unseal("key", sealed.subarray(0, -1), "job 1")).toBeUndefined();
});
