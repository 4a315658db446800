// Reads a pull request from GitHub, at the addresses that GitHub Actions gives every job.
import * as z from "zod";
import { badUsage, HarnessError } from "../errors.js";
import { VERSION } from "../version.js";
import { postText, type Response } from "./http.js";
import { parseJson } from "./json.js";
import { quote } from "./words.js";

// Only GraphQL says whether a comment was edited. REST's two dates miss an edit in the same second.
const QUERY = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      author { login } headRefOid headRefName headRepository { nameWithOwner }
      comments(first: 100, after: $after) {
        nodes { url body createdAt lastEditedAt createdViaEmail author { __typename login } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}`;

const commentSchema = z.object({
  url: z.string(),
  body: z.string(),
  createdAt: z.iso.datetime(),
  lastEditedAt: z.string().nullable(),
  createdViaEmail: z.boolean(),
  author: z.object({ __typename: z.string(), login: z.string() }).nullable(),
});

const pullSchema = z.object({
  author: z.object({ login: z.string() }).nullable(),
  headRefOid: z.string(),
  headRefName: z.string(),
  headRepository: z.object({ nameWithOwner: z.string() }).nullable(),
  comments: z.object({
    nodes: z.array(commentSchema),
    pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
  }),
});

const pageSchema = z.object({
  data: z.object({ repository: z.object({ pullRequest: pullSchema }) }),
});
const activitySchema = z.array(z.object({ after: z.string(), timestamp: z.iso.datetime() }));
const errorSchema = z.object({
  message: z.string().optional(),
  errors: z.array(z.object({ message: z.string() })).optional(),
});

export type PullComment = z.output<typeof commentSchema>;
export type Pull = Omit<z.output<typeof pullSchema>, "comments"> & { comments: PullComment[] };

export async function readPull(number: number, signal?: AbortSignal): Promise<Pull> {
  const [owner, name] = variable("GITHUB_REPOSITORY").split("/");
  const url = variable("GITHUB_GRAPHQL_URL");
  const comments: PullComment[] = [];
  for (let after: string | null = null; ; ) {
    const body = JSON.stringify({ query: QUERY, variables: { owner, name, number, after } });
    const response = await ask(url, body, signal);
    const pull: z.output<typeof pullSchema> = parse(pageSchema, response).data.repository
      .pullRequest;
    comments.push(...pull.comments.nodes);
    if (!pull.comments.pageInfo.hasNextPage) return { ...pull, comments };
    after = pull.comments.pageInfo.endCursor;
  }
}

/**
 * When its head was pushed, by GitHub's clock: a commit's own dates are its author's to choose.
 * Null if GitHub does not say, as for a private fork, which the job's token cannot read.
 */
export async function readPushTime(pull: Pull, signal?: AbortSignal): Promise<string | null> {
  if (pull.headRepository === null) return null;
  const query = new URLSearchParams({ ref: `refs/heads/${pull.headRefName}`, per_page: "1" });
  const url = `${variable("GITHUB_API_URL")}/repos/${pull.headRepository.nameWithOwner}/activity?${query}`;
  const response = await ask(url, undefined, signal);
  if (response.status === 404) return null;
  const [newest] = parse(activitySchema, response);
  return newest?.after === pull.headRefOid ? newest.timestamp : null;
}

function ask(url: string, body: string | undefined, signal?: AbortSignal): Promise<Response> {
  if (!URL.canParse(url))
    throw badUsage(
      `${quote(url)} is not an address.`,
      "Check GITHUB_API_URL and GITHUB_GRAPHQL_URL.",
    );
  const headers = {
    authorization: `Bearer ${variable("GH_TOKEN")}`,
    accept: "application/vnd.github+json",
    "user-agent": `frostgate/${VERSION}`,
  };
  return postText({ url: new URL(url), headers, body, signal, timeoutMs: 60_000, maxRetries: 2 });
}

function parse<T>(schema: z.ZodType<T>, { status, text }: Response): T {
  const body = parseJson(text);
  const { data } = schema.safeParse(body);
  if (status === 200 && data !== undefined) return data;
  const error = errorSchema.safeParse(body).data;
  const said = quote(error?.errors?.[0]?.message ?? error?.message ?? text, 300);
  throw new HarnessError("GITHUB_FAILED", {
    message: `GitHub ${status > 0 ? `answered ${status}: ${said}` : text}.`,
    hint: "Nothing was recorded. Check the pull request's number, and that GH_TOKEN may read pull requests and contents.",
  });
}

function variable(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw badUsage(
    `${name} is not set, so the pull request cannot be read.`,
    "Run this in the workflow that `frostgate init --github` writes.",
  );
}
