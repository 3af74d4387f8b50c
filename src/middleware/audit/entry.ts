import type { RequestContext } from "../../protocol/call.ts";
import { isFailure, messageOf, type Outcome } from "../../protocol/outcome.ts";
import { encode, type Raw } from "../../protocol/raw.ts";
import { elapsedMs } from "../../system/clock.ts";
import { takeStart } from "../../system/excerpt.ts";
import { findSecretsOf, maskSpans, redact } from "../../system/secrets.ts";
import type { GroupCall } from "../rule.ts";
import { showArguments } from "../show-arguments.ts";
import { AUDIT_FORMAT, type AuditFile } from "./log-files.ts";

const MAX_TEXT = 2000;
const MAX_CLIENT_NAME = 100;

/** A reader tells from the process id whether a call with no outcome is still running. */
const ID_PREFIX = `${process.pid}.${Math.random().toString(36).slice(2, 8)}.`;
let lastId = 0;

/** For a name from the config or a backend's list, which is never masked. */
function encodeName(key: string, name: string | undefined): string {
  return name ? `,"${key}":${encode(name)}` : "";
}

/** For text that a caller or a backend wrote. */
function encodeText(key: string, text: string, { context }: GroupCall): string {
  const start = text.length > MAX_TEXT ? `${takeStart(text, MAX_TEXT)}…` : text;
  return encodeName(key, maskSpans(start, findSecretsOf(context.session.caller.secrets, start)));
}

/** A local client's name is its own claim, so it is marked, and cannot pass for a person who signed in. */
function nameCaller({ session: { caller }, clientInfo }: RequestContext): string {
  const isLocalClient = caller.door === "stdio" || caller.door === "daemon";
  const claimed = isLocalClient ? clientInfo?.name : undefined;
  return typeof claimed === "string" ? `${redact(takeStart(claimed, MAX_CLIENT_NAME))} (${caller.name})` : caller.name;
}

/** One call in the audit log. Each of its lines has only what has changed since the last. */
export class AuditEntry {
  private readonly id = ID_PREFIX + ++lastId;
  private readonly time = Date.now();
  private readonly startedAt = elapsedMs();
  private ending = "";
  /** What the log has of the call so far, and the file that has its first line. */
  private written: { target: unknown; args: Raw; ending: string; file: AuditFile } | undefined;

  /** `served` stands for the group until the call has been routed. */
  constructor(
    private readonly call: GroupCall,
    private readonly served: string,
    private readonly keepsArguments: boolean,
  ) {}

  /** A tool error's text is a result, which the log never holds. Any other failure gives its reason. */
  settle(outcome: Outcome): void {
    if (outcome.isRefusal) this.end("refused", messageOf(outcome));
    else this.end(isFailure(outcome) ? "error" : "ok", outcome.kind === "error" ? messageOf(outcome) : undefined);
  }

  end(outcome: "ok" | "error" | "refused" | "cancelled", reason: string | undefined): void {
    if (this.ending) return;
    const ms = Math.round(elapsedMs() - this.startedAt);
    this.ending = `,"outcome":"${outcome}"${reason ? encodeText("reason", reason, this.call) : ""},"ms":${ms}`;
  }

  /** The line that brings the log up to date, which is empty if it is so already. */
  formatLine(isKept: (file: AuditFile) => boolean): string {
    // Later lines mean nothing without the first, so the entry starts over if that one's file is gone.
    if (this.written && !isKept(this.written.file)) this.written = undefined;
    const { call, written } = this;
    const { route, offer } = call;
    let fields = "";
    if (!written) {
      fields += `,"time":${this.time}${encodeName("caller", nameCaller(call.context))}`;
      fields += encodeName("via", call.savedScript?.name ?? call.via);
      fields += encodeName("viaGroup", call.savedScript?.group);
      if (call.method !== "tools/call") fields += encodeName("method", call.method);
    }
    const isNewTarget = !written || written.target !== (route ?? offer);
    if (isNewTarget) {
      fields += route ? encodeName("tool", call.name) : encodeText("tool", call.name, call);
      const group = route?.group.name ?? offer?.groups.map(({ name }) => name).join();
      fields += encodeName("group", group || this.served) + encodeName("server", (route ?? offer)?.server);
    }
    // The route decides which arguments are kept when there are too many.
    if (this.keepsArguments && (isNewTarget || written.args !== call.args) && call.method !== "resources/read")
      fields += `,"arguments":${showArguments(call)}`;
    if (this.ending !== written?.ending) fields += this.ending;
    return fields && `{"v":${AUDIT_FORMAT},"id":"${this.id}"${fields}}\n`;
  }

  /** Notes that the line from `formatLine` is in this file. */
  markWritten(file: AuditFile): void {
    const { route, offer, args } = this.call;
    this.written = { target: route ?? offer, args, ending: this.ending, file: this.written?.file ?? file };
  }
}
