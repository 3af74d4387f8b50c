import { execFileSync } from "node:child_process";

/**
 * The resident memory of a process, and of it with all its descendants.
 * @param {number} pid
 */
export function memoryMb(pid) {
  const processes = execFileSync("ps", ["-A", "-o", "pid=,ppid=,rss="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/).map(Number));
  const own = (id) => (processes.find(([each]) => each === id)?.[2] ?? 0) / 1024;
  const tree = (id) => processes.reduce((sum, [child, parent]) => sum + (parent === id ? tree(child) : 0), own(id));
  return { own: own(pid), tree: tree(pid) };
}
