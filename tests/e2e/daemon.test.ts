import { expect, test } from "bun:test";
import { once } from "node:events";
import {
  appendFileSync,
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { afterTest } from "../support/clean-up.ts";
import { ended, ShellWorkspace } from "../support/daemon.ts";
import { isAlive, MCP_CLI, NODE, Running } from "../support/processes.ts";
import { until } from "../support/until.ts";

const modeOf = (path: string) => statSync(path).mode & 0o777;

/** A copy of the product that differs from this one by a comment. */
function otherBuild(space: ShellWorkspace) {
  cpSync(dirname(MCP_CLI), space.path("other"), { recursive: true });
  appendFileSync(space.path("other/cli.js"), "\n// another build");
  return { script: space.path("other/mcp-cli.js") };
}

test("many first calls start one daemon, and stop leaves nothing", async () => {
  const space = new ShellWorkspace({ stubborn: true });
  const calls = await Promise.all(Array.from({ length: 6 }, () => space.inspect()));
  const status = await space.status();
  const [backend] = space.starts("a") as [number];
  expect(calls.map(({ pid }) => pid)).toEqual(Array(6).fill(backend));
  expect(readFileSync(status.log, "utf8").match(/has started/g)).toHaveLength(1);
  expect(status).toMatchObject({ running: true, backends: [{ name: "a", pid: backend }] });
  expect([dirname(status.socket), status.socket, space.records()[0].file].map(modeOf)).toEqual([0o700, 0o600, 0o600]);

  expect(await space.output(["daemon", "stop"])).toBe("The daemon has stopped.\n");
  expect([isAlive(status.pid), isAlive(backend), existsSync(status.socket)]).toEqual([false, false, false]);
  expect(await space.cli(["daemon", "status"])).toMatchObject({ status: 1, stdout: "The daemon is not running.\n" });
  expect((await space.cli(["daemon", "stop"])).status).toBe(0);
});

test("with auto-start off, only `daemon start` starts it", async () => {
  const space = new ShellWorkspace();
  expect((await space.cli(["tools", "--no-auto-start"])).status).toBe(1);
  space.write("config/backend-servers.json", { cli: { autoStartDaemon: false } });
  for (const failed of [await space.cli(["tools"]), await space.run(["serve", "all", "--shared"])])
    expect([failed.status, failed.stderr]).toEqual([1, expect.stringContaining("mcp-cli daemon start")]);
  await space.output(["daemon", "start"]);
  expect((await space.cli(["tools", "--no-auto-start"])).status).toBe(0);
});

test("a killed daemon fails the call in flight, leaves no backend, and its stale socket is replaced", async () => {
  const space = new ShellWorkspace();
  const hanging = space.cli(["call", "a/hang"]);
  await until(() => space.received("a", "tools/call").length > 0);
  const [{ socket }] = space.records();
  await space.killDaemon();
  expect(await hanging).toMatchObject({ status: 1, stderr: expect.stringMatching(/may have run/) });
  await ended(space.starts("a")[0] as number);
  expect([existsSync(socket), (await space.status()).running]).toEqual([true, false]);
  expect(await space.output(["call", "a/echo", "text=again"])).toBe("again\n");
  expect([existsSync(socket), space.received("a", "tools/call").length]).toEqual([false, 2]);
});

test("a paused daemon is resumed, before a call or during one, and can be stopped", async () => {
  const space = new ShellWorkspace();
  const { pid } = await space.inspect();
  const daemon = space.records()[0].pid;
  process.kill(daemon, "SIGSTOP");
  expect((await space.inspect()).pid).toBe(pid);
  const slow = space.output(["call", "a/slow", "ms=500"]);
  await until(() => space.received("a", "tools/call").length === 3);
  process.kill(daemon, "SIGSTOP");
  expect(await slow).toBe("done\n");
  process.kill(daemon, "SIGSTOP");
  await space.output(["daemon", "stop"]);
  expect([isAlive(daemon), isAlive(pid)]).toEqual([false, false]);
});

test("a daemon that stays silent once resumed is killed and replaced", async () => {
  const space = new ShellWorkspace();
  await space.output(["daemon", "start"]);
  await space.killDaemon();
  const [record] = space.records();
  rmSync(record.socket);
  // It has a daemon's command line and socket, and never answers.
  const script = 'require("net").createServer(() => {}).listen(process.argv[4])';
  const hung = new Running(NODE, ["-e", script, "daemon", "run", record.id, record.socket]);
  afterTest(() => hung.stop());
  await until(() => existsSync(record.socket));
  space.write(record.file, { ...record, pid: hung.child.pid });
  expect(await space.output(["call", "a/echo", "text=hi"])).toBe("hi\n");
  await hung.finished;
  expect(hung.child.signalCode).toBe("SIGKILL");
}, 40_000);

test("a recorded process id that is now another program's is never signalled", async () => {
  const space = new ShellWorkspace();
  const bystander = new Running("sleep", ["60"]);
  afterTest(() => bystander.stop());
  await space.output(["daemon", "start"]);
  await space.killDaemon();
  const [record] = space.records();
  for (const command of [["daemon", "stop"], ["tools"]]) {
    space.write(record.file, { ...record, pid: bystander.child.pid });
    await space.output(command);
  }
  expect(isAlive(bystander.child.pid as number)).toBe(true);
});

test("a damaged record, or one from another config folder, is passed over", async () => {
  const space = new ShellWorkspace();
  const elsewhere = ["--config-dir", space.path("elsewhere")];
  space.write("elsewhere/backend-servers.json", { mcpServers: { a: space.backend("elsewhere") } });
  afterTest(() => space.cli(["daemon", "stop", ...elsewhere]));
  expect([(await space.inspect()).name, (await space.inspect(elsewhere)).name]).toEqual(["a", "elsewhere"]);
  const recordOf = (dir: string) => space.records().find(({ configDir }) => configDir === dir);
  const foreign = recordOf(space.path("elsewhere"));
  for (const content of [foreign, "{"]) {
    const { file, pid } = recordOf(space.configDir);
    space.write(file, content);
    expect((await space.inspect()).name).toBe("a");
    await ended(pid);
  }
  expect(isAlive(foreign.pid)).toBe(true);
});

test("another build's daemon is not used, and leaves when its clients have", async () => {
  const space = new ShellWorkspace();
  const other = otherBuild(space);
  const client = await space.serve(["all", "--shared"], { script: space.path("other/cli.js") });
  const theirs = await space.inspect([], other);
  const [{ pid }] = space.records();
  expect((await space.inspect()).pid).not.toBe(theirs.pid);
  expect((await space.status()).others).toMatchObject([{ pid, sharedClients: 1 }]);
  await client.close();
  await Promise.all([ended(pid), ended(theirs.pid)]);
  expect((await space.status()).others).toEqual([]);
});

test("it exits when the product is updated under it, when its socket is gone, and when idle", async () => {
  const space = new ShellWorkspace();
  const start = async (options = {}) => JSON.parse(await space.output(["daemon", "start", "--json"], options));
  const updated = await start(otherBuild(space));
  appendFileSync(space.path("other/cli.js"), ", updated");
  await ended(updated.pid);
  const unreachable = await start();
  rmSync(unreachable.socket);
  await ended(unreachable.pid);
  const { pid } = await space.inspect([], { env: { MCP_PROXY_DAEMON_IDLE: "2" } });
  await Promise.all([ended(pid), until(() => space.records().length === 0)]);
});

test("a long home gets a short socket in a private folder, whatever each caller's TMPDIR", async () => {
  const space = new ShellWorkspace();
  space.env.HOME = join(space.home, "ü".repeat(60));
  await space.inspect();
  const { socket, pid } = await space.status();
  expect([socket.startsWith(space.home), modeOf(dirname(socket))]).toEqual([false, 0o700]);
  expect((await space.status({ env: { TMPDIR: undefined } })).pid).toBe(pid);
  await space.output(["daemon", "stop"]);
  expect(existsSync(dirname(socket))).toBe(false);
});

test.each(["/no/such/folder", "tmp"])("a long home gets a socket although TMPDIR is %s", async (TMPDIR) => {
  const space = new ShellWorkspace();
  space.env.HOME = join(space.home, "ü".repeat(60));
  await space.output(["daemon", "start"], { env: { TMPDIR } });
  expect((await space.status()).socket).toStartWith("/tmp/mcp-proxy-");
});

test("its folder is closed again if it was opened, and refused if it is a link", async () => {
  const space = new ShellWorkspace();
  await space.output(["daemon", "start"]);
  const folder = dirname(space.records()[0].file);
  chmodSync(folder, 0o777);
  await space.output(["daemon", "stop"]);
  expect(modeOf(folder)).toBe(0o700);
  rmSync(folder, { recursive: true });
  mkdirSync(space.path("planted"));
  symlinkSync(space.path("planted"), folder);
  expect(await space.cli(["tools"])).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/not a folder of your own/),
  });
});

test("a connection that lacks the record's token gets no answer", async () => {
  const space = new ShellWorkspace();
  await space.output(["daemon", "start"]);
  const socket = connect(space.records()[0].socket).on("error", () => {});
  socket.resume().write('"a guess"\n{"kind":"stop"}\n');
  await once(socket, "close");
  expect([socket.bytesRead, (await space.status()).running]).toEqual([0, true]);
});

test.skipIf(process.platform !== "linux")("it keeps nothing of its starter's, and logs no secret", async () => {
  const space = new ShellWorkspace();
  const env = { API_KEY: "a-very-secret-value" };
  space.configure({ mcpServers: { a: { ...space.backend("a"), env: { API_KEY: "${API_KEY}" } } } });
  const { stderr } = await space.cli(["call", "a/crash", `text=the key is ${env.API_KEY}`], { env });
  const { pid, log } = await space.status();
  for (const text of [stderr, readFileSync(log, "utf8")]) expect(text).toContain("the key is [redacted]");
  expect(readFileSync(`/proc/${pid}/environ`, "utf8")).not.toContain(env.API_KEY);
  const held = ["cwd", "fd/0", "fd/1", "fd/2"].map((link) => statSync(`/proc/${pid}/${link}`).ino);
  expect(held).toEqual(["/", "/dev/null", "/dev/null", "/dev/null"].map((path) => statSync(path).ino));
});

test("a --shared client outlives an upgrade and its daemon, or says to restart when no daemon can start", async () => {
  const space = new ShellWorkspace();
  const other = otherBuild(space);
  const client = await space.serve(["all", "--shared"], { script: space.path("other/cli.js") });
  const callAfterStop = async () => {
    await space.output(["daemon", "stop"], other);
    return client.request("tools/call", { name: "a__echo", arguments: { text: "hi" } });
  };
  appendFileSync(space.path("other/cli.js"), ", upgraded");
  expect((await callAfterStop()).result.content).toEqual([{ type: "text", text: "hi" }]);
  await space.output(["daemon", "stop"]);
  space.write("other/cli.js", "process.exit(1)");
  const { error } = await client.request("tools/call", { name: "a__echo" });
  expect(error.message).toMatch(/restart the client/);
});
