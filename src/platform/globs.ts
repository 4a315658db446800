import picomatch from "picomatch";

export interface Globs {
  matches(path: string): boolean;
  /** Whether a pattern that starts with ! rules the path out. */
  excludes(path: string): boolean;
  /** The files or folders that hold everything matched, so that the rest need not be listed. */
  roots: readonly string[];
  /** The patterns that match, in the order of their `roots`. */
  wanted: readonly string[];
}

/** Globs relative to the repository root. Naming a folder names all that is in it. */
export function compileGlobs(patterns: readonly string[]): Globs {
  const wanted = patterns.filter((pattern) => !pattern.startsWith("!")).map(tidy);
  const unwanted = patterns
    .filter((pattern) => pattern.startsWith("!"))
    .map((pattern) => tidy(pattern.slice(1)));
  const [includes, excludes] = [anyOf(wanted), anyOf(unwanted)];
  const roots = wanted.map((pattern) => picomatch.scan(pattern, { unescape: true }).base);
  return { matches: (path) => includes(path) && !excludes(path), excludes, roots, wanted };
}

function tidy(pattern: string): string {
  return pattern
    .normalize("NFC")
    .replace(/^(\.?\/)+/, "")
    .replace(/\/+$/, "")
    .replace(/^\.?$/, "**");
}

function anyOf(patterns: readonly string[]): (path: string) => boolean {
  if (patterns.length === 0) return () => false;
  const folders = patterns
    .filter((pattern) => !/[*?]/.test(pattern))
    .map((pattern) => `${pattern}/**`);
  const test = picomatch([...patterns, ...folders], { dot: true });
  return (path) => {
    // A line break in a name would otherwise slip past every glob.
    const name = path.normalize("NFC").replace(/[\n\r\u2028\u2029]/g, "_");
    return test(name) || patterns.some((pattern) => name.startsWith(`${pattern}/`));
  };
}

/** A glob that matches exactly this path. */
export function literal(path: string): string {
  return path.replace(/[\\*?[\]{}()!+@|"]/g, "\\$&");
}

export function isUnder(path: string, folder: string): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`);
}

/** Every folder that holds a path, innermost first, ending with the root. */
export function foldersAround(path: string): string[] {
  return path === "" ? [] : [folderOf(path), ...foldersAround(folderOf(path))];
}

export function folderOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export function inside(folder: string, name: string): string {
  return folder === "" ? name : `${folder}/${name}`;
}

/** A path as it is seen from a folder that holds it. */
export function below(folder: string, path: string): string {
  return folder === "" ? path : path.slice(folder.length + 1);
}
