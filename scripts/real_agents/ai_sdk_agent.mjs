// A small agent on the Vercel AI SDK's default provider, which uses Responses and sends item references.
import { exec } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { promisify } from "node:util";
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const [model, prompt] = process.argv.slice(1);
const tools = {
  write: tool({
    inputSchema: z.object({ path: z.string(), text: z.string() }),
    execute: ({ path, text }) => writeFile(path, text).then(() => "Written."),
  }),
  read: tool({
    inputSchema: z.object({ path: z.string() }),
    execute: ({ path }) => readFile(path, "utf8"),
  }),
  shell: tool({
    inputSchema: z.object({ command: z.string() }),
    execute: async ({ command }) => (await promisify(exec)(command)).stdout,
  }),
};
const task = { role: "user", content: prompt };
let history = [task];

function run() {
  const start = history;
  const onStepFinish = ({ response }) => (history = [...start, ...response.messages]);
  return generateText({ model: openai(model), messages: start, tools, stopWhen: stepCountIs(10), onStepFinish });
}

// The SDK never compacts. An app does that itself, at OpenAI's code for a full context.
async function runFromSummary(error) {
  if (error.data?.error?.code !== "context_length_exceeded") throw error;
  const messages = [...history.slice(0, 3), { role: "user", content: "Summarise the work so far." }];
  const summary = await generateText({ model: openai(model), messages });
  history = [task, { role: "user", content: summary.text }];
  return run();
}

const { text } = await run().catch(runFromSummary);
console.log(text);
