// Times one command from its start to its exit. Input: { command, env, cwd, expect }.
import { spawnSync } from "node:child_process";

const RUNS = 11;
const { command, env, cwd, expect } = JSON.parse(process.argv[2]);

const times = Array.from({ length: RUNS }, () => {
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(command[0], command.slice(1), { env, cwd, encoding: "utf8" });
  if (status !== 0 || !stdout.includes(expect)) throw new Error(`${command.join(" ")} failed:\n${stdout}${stderr}`);
  return performance.now() - start;
});
console.log(JSON.stringify({ ms: times.sort((a, b) => a - b)[(RUNS - 1) / 2] }));
