// A subject may be one string inside a file. Its name is then `path#part`.

const PART = /^(.+?\.(?:py|[cm]?[jt]s|[jt]sx|jsonc?|ya?ml|toml))#(.+)$/is;

/** The file that a subject's name points into, and the constant or key path inside it, if any. */
export function splitName(name: string): { path: string; part?: string | undefined } {
  const [, path = name, part] = PART.exec(name) ?? [];
  return { path, part };
}
