// What a credential looks like, as text and as a file.

/** A stretch of text that holds credentials: a key, a token, or a password with its label. */
export interface Credential {
  start: number;
  end: number;
  /** The parts of it that are to be hidden. */
  secrets: string[];
  /** Its form is that of a credential and of nothing else. */
  isUnmistakable: boolean;
}

const CANDIDATE = new RegExp(
  [
    /(?<block>-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]{0,16000}?(?:-----END |$))/,
    // Without U+FFFD, or the noise in a large binary file would match.
    /:\/\/(?<login>[^\s/:@\uFFFD]{0,100}:(?<password>[^\s/@\uFFFD]{1,200}))@/,
    /[:=](?<=(?<label>(?:passw(?:or)?d|secret|token|key)\\?["']? ?)[:=]) ?\\?["']?(?<value>[^\s"'\\,;<>{}$[]{6,500})/,
    // A token may have several parts with dots between them.
    /(?<![\w+/~-])[\w+/~-]{12,}(?:\.[\w+/~-]{6,}){0,4}/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gi",
);

/** The prefixes that well-known services give their tokens. */
const PREFIXED =
  /(?<![a-z\d])(?:[spr]k|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm)[_-][\w-]{0,24}[A-Za-z\d]{16}|A[KS]IA[A-Z\d]{16}/;

const RANDOM_LOOKING = [
  /^(?:sk|gh[pousr]|glpat|xox[a-z])[_-]/,
  /(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12}/i,
  /^(?=.*[a-z])(?=.*[A-Z])(?=(?:\D*\d){3}).{20}/,
  /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i,
];

/** In order. Many are harmless, such as a commit's id, so being here hides nothing by itself. */
export function findCredentials(text: string): Credential[] {
  const found: Credential[] = [];
  for (const { 0: match, index, groups = {} } of text.matchAll(CANDIDATE)) {
    const { block, login, label = "" } = groups;
    const secrets = secretParts(label + match, groups);
    if (secrets.length === 0) continue;
    const isUnmistakable = (block ?? login) !== undefined || PREFIXED.test(match);
    found.push({ start: index - label.length, end: index + match.length, secrets, isUnmistakable });
  }
  return found;
}

/** The private keys, passwords in URLs and tokens of well-known services in a text. */
export function findUnmistakable(text: string): string[] {
  // Far quicker than the whole search, and true of each of them.
  if (!/PRIVATE KEY|@|[_-][\w-]{16}|A[KS]IA/.test(text)) return [];
  return findCredentials(text).flatMap((each) => (each.isUnmistakable ? each.secrets : []));
}

function secretParts(
  whole: string,
  { block, login, password = "", value }: Record<string, string | undefined>,
): string[] {
  if (block !== undefined) return block.match(/(?<!\\)[A-Za-z\d+/=]{16,}/g) ?? [];
  // A short password, or one that is a word, is hidden only together with what marks it as one.
  if (login !== undefined)
    return isPassword(password) && password.length >= 8 ? [password] : [`${login}@`];
  const word = value?.replace(/[.)`*]+$/, "") ?? whole;
  if (value !== undefined && isPassword(word)) return [word.length < 8 ? whole : word];
  return [PREFIXED, ...RANDOM_LOOKING].some((form) => form.test(word)) ? [word] : [];
}

/** Whether it mixes letters with digits or symbols, as no word, number or short name does. */
export function isPassword(text: string): boolean {
  return /[a-z]/i.test(text) && /[a-z]\d|\d[a-z]|[!#%&*@^]./i.test(text);
}

/** Each is matched against the end of a path, from the start of a name. */
const CREDENTIALS_FILES = [
  /\.env(?:rc|[._-](?!(?:example|sample|template)$)[^/]*)?|\.dev\.vars/,
  /[._]netrc|\.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|s3cfg)/,
  /id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|kubeconfig|credentials/,
  /[^/]*\.(?:env|pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfvars|tfstate)/,
  /[^/]*(?:credentials|secret|service[_-]?account)[^/]*\.(?:json|ya?ml|toml|ini)/,
  /\.(?:ssh|aws|gnupg|kube|docker)\/.*|\.codex\/auth\.json/,
].map(({ source }) => new RegExp(`(?:^|/)(?:${source})$`, "i"));

export function isCredentialsFile(path: string): boolean {
  return CREDENTIALS_FILES.some((name) => name.test(path));
}
