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
const { text } = await generateText({ model: openai(model), prompt, tools, stopWhen: stepCountIs(10) });
console.log(text);
