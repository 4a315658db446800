// A loopback server for one pull request, with the two parts of GitHub's API that Frostgate reads:
// GraphQL's PullRequest.comments, and REST's "List repository activities".
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const BRANCH = "agent/fix#1&2";

/** GitHub's dates are whole seconds. */
export const githubTime = (shift = 0) =>
  new Date(Date.now() + shift).toISOString().replace(/\.\d+/, "");

export async function githubApi() {
  const comments: object[] = [];
  const api = {
    env: {} as Record<string, string>,
    author: "agent",
    head: "a".repeat(40),
    /** Oldest first. Undefined for a repository that the token cannot read. */
    pushes: [{ after: "a".repeat(40), timestamp: githubTime(-60_000) }] as
      | { after: string; timestamp: string }[]
      | undefined,
    /** The status with which every request fails. */
    failure: undefined as number | undefined,
    comment(login: string, body: string, more: object = {}) {
      const url = `https://github.example/owner/skills/pull/1#issuecomment-${comments.length + 1}`;
      const author = { __typename: "User", login };
      const plain = { createdAt: githubTime(), lastEditedAt: null, createdViaEmail: false };
      comments.push({ url, body, author, ...plain, ...more });
    },
  };

  const graphql = (body: string) => {
    const { query, variables } = JSON.parse(body);
    const { owner, name, number, after } = variables;
    const first = Number(/comments\(first: (\d+)/.exec(query)?.[1]);
    if (!(first <= 100)) return { errors: [{ type: "EXCESSIVE_PAGINATION" }] };
    if (`${owner}/${name}#${number}` !== "owner/skills#1") {
      const message = `Could not resolve to a PullRequest with the number of ${number}.`;
      return { data: { repository: { pullRequest: null } }, errors: [{ message }] };
    }
    const end = Number(after) + first;
    const pullRequest = {
      author: { login: api.author },
      headRefOid: api.head,
      headRefName: BRANCH,
      headRepository: { nameWithOwner: "fork/skills" },
      comments: {
        nodes: comments.slice(Number(after), end),
        pageInfo: { hasNextPage: end < comments.length, endCursor: String(end) },
      },
    };
    // GraphQL gives only the fields that were asked for.
    const asked = ["data", ...query.match(/\w+/g)];
    return JSON.parse(JSON.stringify({ data: { repository: { pullRequest } } }, asked));
  };

  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
    const route = `${request.method} ${pathname}`;
    const reply = (status: number, body: unknown) =>
      response.writeHead(status).end(JSON.stringify(body));
    if (request.headers.authorization !== "Bearer a-token")
      return reply(401, { message: "Bad credentials" });
    if (api.failure || !request.headers["user-agent"])
      return reply(api.failure ?? 403, { message: "Forbidden" });
    if (route === "POST /graphql") return reply(200, graphql(await text(request)));
    if (route !== "GET /repos/fork/skills/activity" || api.pushes === undefined)
      return reply(404, { message: "Not Found" });
    const pushes = searchParams.get("ref") === `refs/heads/${BRANCH}` ? api.pushes : [];
    return reply(200, pushes.toReversed().slice(0, Number(searchParams.get("per_page") ?? 30)));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  api.env = {
    GITHUB_API_URL: url,
    GITHUB_GRAPHQL_URL: `${url}/graphql`,
    GITHUB_REPOSITORY: "owner/skills",
    GH_TOKEN: "a-token",
  };
  return api;
}
