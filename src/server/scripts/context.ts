import type { RequestContext } from "../../protocol/call.ts";
import { decode, decodeString, encodeMembers, type Members } from "../../protocol/raw.ts";
import { elapsedMs } from "../../system/clock.ts";

/** Calls that end are reported as progress at most this often, which keeps a client's timeout from running out. */
const REPORT_EVERY_MS = 1000;

/** The client's end of a script's request, as the script's calls share it. */
export class ScriptContext {
  private steps = 0;
  private reportedAt = elapsedMs();

  constructor(
    private readonly request: RequestContext,
    private readonly onAsked?: (isAsked: boolean) => void,
  ) {}

  /**
   * The context of one call. It has no `relayRound`, because a client's retry of a round could run the script again, so
   * each question goes through `ask`. Whatever is not replaced here is read from the request.
   */
  forCall(name: string): RequestContext {
    const { request } = this;
    const questions = new Set<object>();
    const own: Partial<RequestContext> = {
      subject: name,
      relayRound: undefined,
      get isAsked() {
        return questions.size > 0;
      },
      ask: (question, answer) => {
        const close = (): unknown => questions.delete(question) && this.onAsked?.(request.isAsked);
        questions.add(question);
        const withdraw = request.ask(question, (outcome) => {
          close();
          answer(outcome);
        });
        this.onAsked?.(request.isAsked);
        return () => {
          withdraw();
          close();
        };
      },
      // A script may catch the failure of a call that could not ask, so that must not decide how the request ends.
      reportMissing: undefined,
      progress: (params) => this.report(`${name}: ${describeProgress(params)}`),
      log: (params) => request.log(params),
      sendNotification: (method, params) => request.sendNotification(method, params),
    };
    return Object.setPrototypeOf(own, request);
  }

  noteCallEnded(name: string): void {
    if (this.request.wantsProgress && elapsedMs() - this.reportedAt > REPORT_EVERY_MS) this.report(`${name}: done`);
  }

  /** Each call counts from zero and progress must only rise, so the number is ours and the call's goes in the message. */
  private report(message: string): void {
    this.reportedAt = elapsedMs();
    this.request.progress(encodeMembers({ progress: ++this.steps, message }));
  }
}

function describeProgress(params: Members): string {
  const count = ["progress", "total"].flatMap((key) => decode(params.get(key)) ?? []).join("/");
  return decodeString(params.get("message")) ?? count;
}
