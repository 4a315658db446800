// Where a model API is, and which key it may be sent.

import { HarnessError } from "../../errors.js";
import { addSecrets } from "../../platform/redact.js";

export interface KeySource {
  model: string;
  api_key_env?: string | undefined;
}

/** A provider's own server, and the variable in which its users keep their key. */
export interface Official {
  url: string;
  keyVariable: string;
}

/** `base` may be given with or without the path at its end. */
export function endpoint(base: string, path: string): URL {
  const url = new URL(base);
  const prefix = url.pathname.replace(/\/+$/, "");
  url.pathname = prefix.endsWith(path) ? prefix : `${prefix}${path}`;
  return url;
}

/** Undefined for a server that needs no key. Throws when one is needed and is not set. */
export function apiKeyFor(
  url: URL,
  { model, api_key_env }: KeySource,
  official: Official,
): string | undefined {
  const variable = api_key_env ?? official.keyVariable;
  // The default variable holds a key for the provider, and is not handed to any other server.
  const isNeeded = url.origin === new URL(official.url).origin || api_key_env !== undefined;
  const isLoopback = ["localhost", "127.0.0.1", "[::1]"].includes(url.hostname);
  const key = (isNeeded || isLoopback ? process.env[variable]?.trim() : undefined) || undefined;
  if (key !== undefined) addSecrets([key]);
  if (key === undefined ? !isNeeded : /^[\x21-\x7e]+$/.test(key)) return key;
  throw new HarnessError("RUNNER_FAILED", {
    message: `${variable} does not hold an API key, and ${model} needs one.`,
    hint: `Set ${variable}, and run the command again.`,
  });
}
