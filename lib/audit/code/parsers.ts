import process from "node:process";

// Lezer reads the variable LOG as it loads, which Deno refuses without --allow-env.
const { env } = process;
process.env = {};
const [python, javascript] = await Promise.all([
  import("@lezer/python"),
  import("@lezer/javascript"),
]).finally(() => void (process.env = env));

export const PYTHON = python.parser;
export const TYPESCRIPT = javascript.parser.configure({ dialect: "ts" });
export const TYPESCRIPT_JSX = javascript.parser.configure({
  dialect: "ts jsx",
});
