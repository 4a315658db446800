// A real small model behind llama.cpp's server on loopback. Both are fetched once, into a cache.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
export const TOOLS = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "frostgate-ci");

const cached = (path) => join(TOOLS, "live", path);
const [SERVER, WEIGHTS] = [cached("llama/bin/llama-server"), cached(`${basename(MODEL)}.gguf`)];
const run = (program, ...args) => execFileSync(program, args, { stdio: "inherit" });

function install() {
  if (!existsSync(SERVER))
    run(
      "micromamba",
      "create",
      "-y",
      "-p",
      cached("llama"),
      "-c",
      "conda-forge",
      "llama.cpp=*=cpu*",
    );
  if (existsSync(WEIGHTS)) return;
  run("python3", "-m", "venv", cached("python"));
  run(cached("python/bin/pip"), "install", "gguf", "huggingface_hub", "safetensors");
  const script = fileURLToPath(new URL("convert.py", import.meta.url));
  run(cached("python/bin/python"), script, MODEL, WEIGHTS);
}

/** `calls` counts the requests that it has answered. */
export async function startModel(...flags) {
  install();
  const free = createServer().listen(0, "127.0.0.1");
  await once(free, "listening");
  const { port } = free.address();
  await once(free.close(), "close");
  const settings = `--host 127.0.0.1 --port ${port} --threads 1 --parallel 1 --seed 1 --no-webui`;
  // The packaged build uses no vector instructions for half floats.
  const floats = "--flash-attn off --cache-type-k f32 --cache-type-v f32";
  const args = [...`${settings} ${floats}`.split(" "), ...flags];
  const child = spawn(SERVER, ["--model", WEIGHTS, ...args], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const stop = () => void child.kill();
  process.once("exit", stop);
  const model = { url: `http://127.0.0.1:${port}/v1`, calls: 0, stop };
  const log = [];
  await new Promise((ready, failed) => {
    child.once("exit", () => failed(new Error(log.join("\n"))));
    createInterface(child.stderr).on("line", (line) => {
      log.push(line);
      if (line.includes("server is listening")) ready();
      if (line.includes("total time =")) model.calls += 1;
    });
  });
  return model;
}
