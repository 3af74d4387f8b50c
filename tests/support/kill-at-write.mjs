// Loaded with --import: kills the process as it is about to move a new file onto a path that holds `KILL_AT`. By then
// the new content is on disk under another name, and any lock is held.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

for (const name of ["rename", "renameSync"]) {
  const real = fs[name];
  fs[name] = (from, to, ...rest) => {
    if (process.env.KILL_AT && String(to).includes(process.env.KILL_AT)) process.kill(process.pid, "SIGKILL");
    return real(from, to, ...rest);
  };
}
syncBuiltinESMExports();
