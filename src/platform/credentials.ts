// What a credential looks like, as text and as a file.

/** A stretch of text that holds credentials: a key, a token, or a password with its label. */
export interface Credential {
  start: number;
  end: number;
  /** The parts of it that are to be hidden. */
  secrets: string[];
}

const WORD = String.raw`[\w+/~-]`;

const CANDIDATE = new RegExp(
  [
    String.raw`(?<block>-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----[^]{0,16000}?(?:-----END |$))`,
    String.raw`\b[a-z][a-z\d+]{1,15}://(?<login>[^\s/:@]{0,100}:(?<password>[^\s/@]{1,200}))@`,
    String.raw`(?:passw(?:or)?d|secret|token|key)(?:\\?["'])? ?[:=] ?(?:\\?["'])?(?<value>[^\s"'\\,;<>{}$[]{6,500})`,
    // A token may have several parts with dots between them.
    String.raw`(?<!${WORD})${WORD}{8,}(?:\.${WORD}{6,}){0,4}`,
  ].join("|"),
  "gi",
);

const TOKENS = [
  /(?:^|[^a-z])(?:[spr]k|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm)[_-].{12}|A[KS]IA[A-Z\d]{16}/,
  /(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12}/i,
  /^(?=.*[a-z])(?=.*[A-Z])(?=(?:\D*\d){3}).{20}/,
  /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i,
];

/** In order. Many are harmless, such as a commit's id, so being here hides nothing by itself. */
export function findCredentials(text: string): Credential[] {
  const found: Credential[] = [];
  for (const { 0: whole, index: start, groups = {} } of text.matchAll(CANDIDATE)) {
    const secrets = secretParts(whole, groups);
    if (secrets.length > 0) found.push({ start, end: start + whole.length, secrets });
  }
  return found;
}

function secretParts(
  whole: string,
  { block, login, password = "", value }: Record<string, string | undefined>,
): string[] {
  if (block !== undefined) return block.match(/(?<!\\)[A-Za-z\d+/=]{16,}/g) ?? [];
  // A password that is an ordinary word is hidden only together with what marks it as one.
  if (login !== undefined) return isPassword(password) ? [password] : [`${login}@`];
  if (value !== undefined && isPassword(value)) return [value.length < 8 ? whole : value];
  const word = value ?? whole;
  return word.length >= 12 && TOKENS.some((token) => token.test(word)) ? [word] : [];
}

/** Whether it mixes letters with digits or symbols, as no word, number or short name does. */
export function isPassword(text: string): boolean {
  return /[a-z]/i.test(text) && /[a-z]\d|\d[a-z]|[!#%&*@^]./i.test(text);
}

const CREDENTIALS_FILE = new RegExp(
  `(?:^|/)(?:${[
    String.raw`\.env(?:rc|[._-](?!(?:example|sample|template)$)[^/]*)?|\.dev\.vars`,
    String.raw`[._]netrc|\.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|s3cfg)`,
    String.raw`id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|kubeconfig|credentials`,
    String.raw`[^/]*\.(?:env|pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfvars|tfstate)`,
    String.raw`[^/]*(?:credentials|secrets?|service[_-]?account)[^/]*\.(?:json|ya?ml|toml|ini)`,
    String.raw`\.(?:ssh|aws|gnupg|kube|docker)/.*|\.codex/auth\.json|\.claude/settings\.local\.json`,
  ].join("|")})$`,
  "i",
);

export function isCredentialsFile(path: string): boolean {
  return CREDENTIALS_FILE.test(path);
}
