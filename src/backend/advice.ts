// Finds the cause of a failure in what a backend printed, and advice on how to fix it.

/** In an error's text, the backend's own output follows this line. */
export const OUTPUT_HEADING = "It printed:\n";

/** Advice for a backend that exited, by the first pattern that its error line matches. */
const EXIT_ADVICE: [RegExp, string][] = [
  [
    /Cannot find module '(?:\/|\w:)|can't open file/,
    'Check the path in its "args", which takes one item for each argument. A relative path starts from its "cwd".',
  ],
  [/Cannot find (?:module|package)/, "Install the server again, with its dependencies and their install scripts."],
  [
    /No module named/,
    "Install that package. If a virtual environment has it, give the full path of that environment's python.",
  ],
  [
    /KeyError: '[A-Z\d_]+'|[Ee]nvironment [Vv]ariable|_(?:KEY|TOKEN)\b.*(?:required|missing|not set)/,
    'Set the variable in its "env". A backend gets only basic variables from your shell.',
  ],
  [/input device is not a TTY/, "Run the container with -i and without -t."],
];

/** Advice for a backend that was not ready in time, by the first pattern that its output matches. */
const TIMEOUT_ADVICE: [RegExp, string][] = [
  [
    /(?:listening|running) (?:on|at) (?:port|http)/i,
    'It seems to serve HTTP. Start it in its stdio mode, or run it yourself and give its "url". If it is only slow, raise its "timeout".',
  ],
  [
    /^\[stdout\] \W*\{.*jsonrpc.*\bresult\b/m,
    "It printed an answer that cannot be read. Each must be one line of JSON, in UTF-8, with its request's id.",
  ],
  [
    /^$/,
    'Raise its "timeout" if it needs longer. If not, check its "args" or "url": a program that waits for a script or a Content-Length header, or does not flush its output, is silent too.',
  ],
  [/^/, 'Raise its "timeout" if it needs longer.'],
];

const PROMPT = /(?:[([]y(?:es)?(?:\/no?)?[)\]]:?|(?:password|passphrase|token|key)[^\n:]*:)$/i;

/** The line of the output that names the error, or else the last one with words. */
function findErrorLine(output: string): string | undefined {
  const lines = output
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => /\w/.test(line) && !/^at |^Node\.js v|^"mcp-proxy logs|complete log of this run/.test(line));
  return lines.findLast((line) => /^[\w.]*(?:error|exception|fatal)\b.*:/i.test(line)) ?? lines.at(-1);
}

/** What to do about a backend that printed this, and then ended or was not ready in time. */
export function findAdvice(output: string, isTimeout: boolean): string | undefined {
  if (PROMPT.test(output))
    return 'It seems to wait for an answer. Run it once in a terminal, or add a flag that skips the question, such as "-y" for npx.';
  const text = isTimeout ? output : (findErrorLine(output) ?? "");
  return (isTimeout ? TIMEOUT_ADVICE : EXIT_ADVICE).find(([pattern]) => pattern.test(text))?.[1];
}

/** "It exited with code 1" helps nobody, so the cause is the line of the backend's own output that names the error. */
export function findCause(reason: string, error: string): string {
  return findErrorLine(error.split(OUTPUT_HEADING)[1] ?? "") ?? reason;
}

/** A hint without the backend's output. */
export function dropOutput(hint = ""): string {
  return (hint.split(OUTPUT_HEADING)[0] as string).trim();
}
