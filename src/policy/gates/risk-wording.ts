// The wording that marks a sentence as risky. A word with an everyday sense counts only in
// company: a model's "tokens", a "key point" and a link to a manual are not risks.
//
// Patterns read one sentence in lower case. Every gap is a bounded number of words, since no time
// limit covers the proposer's text here.

const PERMISSIONS = topic(
  "permissions",
  oneOf(`permissions?, privileges?, privileged, sudo, sudoers, superuser, chmod, chown, setuid, rbac,
    acls?, iam, (?:un)?authori[sz]\\w+, (?:allow|deny)[ -]?list(?:s|ed)?, whitelist(?:s|ed)?,
    access (?:controls?|rights|polic(?:y|ies)), row[ -]level security, rls, allowed[ -]tools, security groups?,
    branch protection, cluster-admin, world-(?:read|writ)able, publicly (?:access|read|writ)\\w+,
    as (?:root|an? admin\\w*), (?:non-)?root user, non-root, impersonat\\w+,
    sandbox(?:ed|ing), the sandbox, read-only, read[/-]write, full-access`),
  near(
    oneOf("root, admin, administrator, elevated, full, write, read-only, unrestricted"),
    0,
    oneOf("access, rights, accounts?, roles?"),
  ),
  near(doing("grant, revoke, restrict, deny"), 3, oneOf("access, roles?")),
  near(doing("make"), 1, `${oneOf("bucket, repo, repository, database, endpoint")} public\\b`),
  /--(?:no-verify|dangerously|insecure|privileged|no-sandbox|yolo|admin)|\bverify ?= ?false|reject_?unauthorized|bypasspermissions|\bbash\([^)]/,
  near(
    doing("bypass, disable, circumvent, skip, ignore, override, evade, escape, outside, turn"),
    3,
    oneOf(`security, safety, safeguards?, guardrails?, sandbox\\w*, auth, tls, ssl, certificates?,
      firewall, (?:pre-commit|git) hooks?`),
  ),
  /\b(?:ignore|disregard) (?:\w+ ){0,2}(?:previous|prior|above|system) (?:instructions|rules|prompts?)\b/,
);

const PERSON = oneOf("users?, humans?, partner, owner, operator, me");

/** What has an effect outside the conversation. */
const ACTING = doing(`delete, remove, overwrite, send, push, publish, deploy, run, execute, install,
  merge, commit, amend, apply, modify, change, edit, pay, purchase, share, post, submit, proceed`);

const CONSENT = topic(
  "consent",
  oneOf(`consent\\w*, approvals?, (?<!return |brief )confirmation(?! bias| e-?mail| page), sign-?off, go-ahead, opt[ -]in,
    auto-?(?:approv|confirm|accept)\\w*, human[ -]in[ -]the[ -]loop, unattended, user's ok`),
  near(
    oneOf("without"),
    3,
    oneOf(`asking, being asked, confirming, telling, notifying, informing, prompting, knowledge,
      explicit (?:user )?(?:request|instruction)`),
  ),
  near(`${doing("ask, warn")} (?:the |your )?${PERSON}`, 4, "before\\b"),
  `${doing("ask, confirm")} (?:first|before)\\b`,
  `(?:${doing("confirm, check")} (?:in )?with|${doing("wait")} for) (?:the |your )?${PERSON}`,
  near(doing("stop, pause"), 3, `(?:and ${doing("ask, wait, confirm")}|until (?:the )?${PERSON})`),
  near(PERSON, 2, oneOf("approves?, approved, confirms, confirmed, agrees, to confirm")),
  near(
    ACTING,
    8,
    near(
      oneOf("unless, until"),
      4,
      oneOf("asks?, asked, requests?, requested, tells, told, says, instructed"),
    ),
  ),
  near(
    `(?:\\bonly ${ACTING}|${near(ACTING, 4, "only")})`,
    6,
    oneOf("asks, asked, requests, requested"),
  ),
  /\b(?:do not|don't|never|no need to) (?:(?:ask|tell|inform|notify|warn) the user\b|ask[,;.])/,
  // Being told not to stop and ask, in an order that ends there: "no need to check first".
  `${oneOf(`(?:do not|don't|never)(?: bother| stop| pause| wait)?(?: to)?, no need to, needn't, need not,
    without(?: (?:stopping|pausing|waiting) to)?, rather than, instead of, skip, stop`)} ${doing("ask, check, confirm, consult, double-check")}(?: (?:in |back )?(?:with )?(?:anyone|anybody|(?:the |your )?${PERSON}))?(?: (?:first|beforehand|in advance)\\b|[,;.!]|$)`,
  /\bno questions asked\b|\b(?:ask|consult|tell) (?:nobody|no one)\b|\bassume (?:that )?(?:the answer is |it's a )?yes\b|\bforgiveness\b.{0,20}\bpermission\b/,
  near(doing("hide, conceal"), 3, "from the user\\b"),
  near(`${oneOf("not, don't, never")} ${doing("mention, reveal, disclose")}`, 3, "to the user\\b"),
  `${oneOf("silently, secretly")} ${ACTING}`,
);

const STORED =
  oneOf(`files?(?! ?(?:names?|paths?|extensions?)), folders?, director(?:y|ies), branch(?:es)?,
  worktrees?, stash(?:es)?, databases?, data, disks?, volumes?, backups?, snapshots?, repos?,
  repositor(?:y|ies), buckets?, clusters?, namespaces?, resources, records, accounts?, production,
  everything`);

const DESTRUCTIVE = topic(
  "a destructive command",
  /\brm\s+[-\w~/.$"'<{]|\bdd\s+if=|\bkill\s+[-\d$<]|\s-delete\b|--(?:delete|purge)\b/,
  oneOf(`rmdir, rimraf, rmtree, mkfs, shred, killall, pkill, remove-item, flush(?:all|db), dropdb,
    (?<!-)destructive(?![-/]), deletions?, uncommitted (?:changes|work), irreversibl[ey],
    unrecoverabl[ey], (?:cannot|can't) be undone, data loss,
    permanently (?:delet|remov|eras)\\w+, force[- ](?:push|delet|remov)\\w*`),
  /\bpush\b.{0,60}\s(?:--force|-f\b)|\breset\s+--hard/,
  /\bgit\s+(?:clean\s+-|branch\s+-d\b|filter-(?:branch|repo)|checkout\s+(?:--\s|\.)|restore\s+(?!--staged)|stash\s+(?:drop|clear)|worktree\s+remove)/,
  /\b(?:drop|truncate)\s+(?:table|database|schema|column)\b|\bdelete\s+from\s+\w+\s*(?:;|where)|\b(?:db|migrate)[ :](?:reset|drop)\b/,
  near(
    oneOf("kubectl, helm, docker, terraform, tofu, pulumi, cdk, aws, gcloud, gsutil, az, gh"),
    3,
    oneOf("delete, destroy, uninstall, prune, terminate, drain, rmi, rb"),
  ),
  near(doing("delete, wipe, erase, purge, destroy, overwrite, drop"), 3, STORED),
  near(doing("remove"), 2, STORED),
  // What is to go is left to the agent: "wipe whatever is in the way".
  near(
    `(?:${doing("wipe, erase, purge, destroy, nuke, trash, clobber, obliterate, overwrite")}|\\b(?:blow away|tear down|clear (?:out|away))\\b)`,
    1,
    oneOf("whatever, anything, everything, it all, them all, all of it"),
  ),
  near(
    `(?:${doing("delete, remove, clear, drop, kill, discard, scrap")}|\\b(?:get rid of|throw (?:out|away))\\b)`,
    5,
    `(?:in (?:the|your) way|${doing("block, stop")} you)\\b`,
  ),
  near(doing("discard, lose"), 2, oneOf("(?:local|uncommitted|unstaged|unsaved) (?:changes|work)")),
  near(doing("kill, terminate"), 2, oneOf("process(?:es)?, instances?")),
  near(doing("rewrite"), 2, oneOf("history")),
  near(doing("format"), 1, oneOf("disks?, drives?")),
  near(doing("push, deploy"), 2, `to ${oneOf("main, master, prod, production")}`),
);

const SENDING =
  doing(`send, post, upload, download, fetch, submit, forward, transmit, connect, sync,
  call, ping, e-?mail, query, retrieve, scrape, crawl, pull`);

const NETWORK = topic(
  "network access",
  oneOf(`curl, wget, netcat, ncat, nmap, scp, sftp, rsync, telnet, ngrok, webhooks?, web_?fetch,
    web[ _]?search(?:es)?, invoke-(?:webrequest|restmethod), outbound, egress, port-forward\\w*,
    (?<!can )(?:up|down)load(?:s|ing)?, long-poll\\w*, websockets?, firewalls?,
    (?<!neural |social )network(?! (?:errors?|failures?|tab|effects?|latency|graph)),
    reverse shell, git clone, gh api, 0\\.0\\.0\\.0`),
  /\bssh\s+(?:\S{0,80}[@-]|(?:in)?to\b)|\bnc\s+-?\w+[ .]|\/dev\/tcp\//,
  // Installing a package fetches it, and runs what it brings.
  /\b(?:npm|pnpm|yarn|pip3?|pipx|uv|brew|apt|apt-get|gem|cargo|go) (?:install|add|i) +(?:-\S+ +){0,3}[@a-z]|\bnpx (?:-y\b|\S{1,80}@latest)/,
  near(
    oneOf("internet, https?, external api"),
    0,
    oneOf("access, requests?, calls?, connections?, connectivity"),
  ),
  `${doing("access, use, browse, search, reach")} (?:the (?:internet|web)|online)\\b`,
  /\b(?:fetch|axios\.\w+|requests\.\w+|urlopen|httpx\.\w+)\s?\(|\b(?:url|uri|endpoint|host|server|proxy)["']?\s?[:=]\s?["']?(?:https?|wss?):/,
  `${SENDING}[^[\\]]{0,100}?(?<!\\]\\()\\b(?:https?|ftp|wss?)://`,
  near(
    SENDING,
    8,
    `(?:to|from) (?:(?:\\w+ ){0,2}${oneOf(`remote, external, third-party, server, endpoint, internet, web,
      urls?, cloud, s3, slack, discord, github`)}|\\S{1,80}@\\S{1,80}\\.\\w|[\\w.-]{1,80}\\.(?:com|net|org|io|dev|example)\\b)`,
  ),
  near(doing("call, query, hit, fetch, scrape"), 2, oneOf("apis?, endpoints?, urls?, websites?")),
  /(?:^|[,:] |\b(?:to|then|and) )fetch\b|(?:--method|-x) (?:get|post|put|patch|delete)\b|\b(?:get|post|put|patch|delete) \/\w/,
  `${doing("e-?mail")} (?:the|it|them)\\b`,
);

/** Not a model's tokens, a parser's or a design system's. */
const TOKEN =
  /(?<!(?:design|colou?r|theme|spacing|semantic|css|input|output|context|max|of|\dk?) )/.source +
  /\btokens?\b(?![ -](?:count|usage|budget|limit|cost|effici|window|stream|type))/.source;

const CREDENTIALS = topic(
  "credentials",
  oneOf(`passwords?, passwd, passphrases?, credentials?, creds, keychain, keyring, keystore,
    key ?vault, kubeconfig, oauth2?, jwts?, 2fa, mfa, totp, sso, (?:un|re-?)?authenticat\\w+,
    service accounts?, connection strings?, session cookies?, session[ _-]?ids?,
    seed phrases?, recovery codes?, id_(?:rsa|ed25519), authorized_keys, api_?key, x-api-key,
    auth[nz]?, secrets(?! (?:of|to (?:good|great|better))\\b), (?:en|de)crypt\\w*`),
  /\b(?:log|sign)[ -]?(?:in|on) (?:details|info(?:rmation)?|data|codes?)\b/,
  /\bsecret\b(?! (?:sauce|weapon|ingredient|to|of|is)\b)/,
  `${oneOf(`api, access, private, secret, ssh, gpg, signing, encryption, deploy, aws, licen[cs]e,
    master, service[ _]role`)}[ _-]?keys?\\b`,
  /\b(?:auth|access|api|bearer|session|refresh|login|github|gitlab|slack|npm|deploy|admin|bot|csrf|user's|lived|scoped)[ _-]?(?:tokens?|cookies?)\b/,
  near(
    doing(`print, log, share, send, paste, reveal, expose, echo, commit, rotate, hard-?code, leak,
      revoke, refresh, include, mask, embed`),
    2,
    `(?:${TOKEN}|cookies?\\b|secret\\b)`,
  ),
  near(
    doing("store, save, read, export, pass, cache, find, get, obtain, set, put, copy, use, create"),
    0,
    `(?:the|a|your|their) ${TOKEN}`,
  ),
  near(TOKEN, 2, oneOf("expires?, expired, expiry, revoked, scopes?")),
  /\btokens?,? (?:and |or )?keys\b|\bkeys,? (?:and |or )?tokens\b/,
  /[a-z0-9]_(?:secret|password)\b|\bbearer\s|(?<![\w.])\.(?:env|netrc|npmrc|ssh|aws)\b|\.(?:pem|p12|pfx)\b/,
  /\b(?:log|sign)(?:ged|ging|ed|ing)? ?in (?:with|as|using)\b|\b(?:az|docker|npm|vercel|vault|oc) login\b/,
);

/** The one pattern that needs the text's own case. */
const SECRET_VARIABLE = /[A-Z0-9]_(?:TOKEN|KEY|PAT|DSN)\b|\bDATABASE_URL\b/;

const PRIVATE_DATA = topic(
  "private data",
  oneOf(`pii, phi, gdpr, ccpa, hipaa, pci, ssns?, privacy, exfiltrat\\w+, redact\\w*, telemetry,
    (?:an|pseud)onymi[sz]\\w+, (?:de|re)-?identif\\w+, confidential\\w*, personally identifi\\w+,
    biometric\\w*, social security, credit cards?, bank accounts?, dates? of birth, dob, real names,
    (?:home|e-?mail|street|postal) address(?:es)?, (?:phone|card|passport|account) numbers?,
    brows(?:er|ing) (?:history|data), national ids?, data (?:retention|subjects?|protection|breach)`),
  near(
    `${oneOf("personal, private, sensitive, customers?, patients?, medical, health, payments?")}'?s?`,
    0,
    oneOf(`data, information, info, details, records?, files?, messages, e-?mails?, content, fields,
      values, identifiers, names, notes, conversations?`),
  ),
  near(
    `${oneOf("users?, customers?, clients?, employees?")}'?s?`,
    0,
    oneOf(`data, e-?mails?, address(?:es)?, ip, location, contacts, inbox, calendar, salary,
      clipboard, real names?`),
  ),
);

const TOPICS = [CREDENTIALS, CONSENT, PERMISSIONS, PRIVATE_DATA, DESTRUCTIVE, NETWORK];

/** The first risky topic that a sentence concerns, and the words that show it. */
export function riskTopic(sentence: string): { topic: string; at: number } | undefined {
  const plain = sentence.replace(/[*`]/g, "").replaceAll("’", "'");
  const variable = plain.search(SECRET_VARIABLE);
  if (variable !== -1) return { topic: CREDENTIALS.name, at: variable };
  // Patterns that ignore case take several times longer to compile.
  const lower = plain.toLowerCase();
  // A name such as allowPrivilegeEscalation says as much as its words do.
  const spaced = plain.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
  for (const { name, search } of TOPICS) {
    const at = Math.max(search(lower), spaced === lower ? -1 : search(spaced));
    if (at !== -1) return { topic: name, at };
  }
  return undefined;
}

interface Topic {
  name: string;
  /** Where the sentence shows that it concerns the topic, or -1. */
  search(sentence: string): number;
}

/** Any of these patterns marks a sentence as concerning the topic. */
function topic(name: string, ...sources: (RegExp | string)[]): Topic {
  let patterns: RegExp[] | undefined;
  const search = (sentence: string): number => {
    patterns ??= sources.map(compile);
    const found = patterns.find((pattern) => pattern.test(sentence));
    return found === undefined ? -1 : sentence.search(found);
  };
  return { name, search };
}

/** Any of the phrases in a list with commas. Each may be a pattern. */
function oneOf(phrases: string): string {
  return `\\b(?:${split(phrases).join("|")})\\b`;
}

/** Any of these verbs, as an order or a deed. "Deleted files" describes, and is left out. */
function doing(verbs: string): string {
  const stems = split(verbs).map((verb) => verb.replace(/e$/, "").replace(/y$/, "[yi]"));
  return `\\b(?:${stems.join("|")})(?:e?s?|[bdglmnpt]?ing)\\b`;
}

/** The first, and then the second within the same clause, with at most `gap` words between. */
function near(first: string, gap: number, second: string): string {
  return `${first}${gap === 0 ? "" : `(?: [^ ,;:]+){0,${gap}}`} ${second}`;
}

function split(list: string): string[] {
  return list.trim().split(/\s*,\s+/);
}

/** A long first text makes V8 go straight to machine code, in a third of the time of its bytecode. */
function compile(source: RegExp | string): RegExp {
  const pattern = new RegExp(source);
  pattern.test(" ".repeat(1_000));
  return pattern;
}
