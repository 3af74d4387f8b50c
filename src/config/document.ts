import { isObject, type JsonObject } from "../system/json.ts";
import { addTo } from "../system/multimap.ts";
import { JsoncError, type JsonPath, parseJsonc, withoutBom } from "./jsonc.ts";
import type { Diagnostic, Place } from "./model.ts";
import { LONG_NUMBER, Positions } from "./positions.ts";
import type { SourceFile } from "./source-file.ts";

/** Describing half a million faults would take most of a gigabyte, and nobody would read them. */
const MAX_DIAGNOSTICS = 20_000;

/** Thrown when a file has too many entries or faults to process. */
export class OversizedFileError extends Error {
  constructor(
    readonly file: string,
    message: string,
  ) {
    super(message);
  }
}

/** A parsed config file and its diagnostics. */
export class ConfigDocument {
  readonly file: string;
  /** Empty when the file is missing, blank or has a `fault`. */
  readonly root: JsonObject = {};
  /** Why nothing could be read from the file. */
  readonly fault: Diagnostic | undefined;
  readonly duplicates: JsonPath[] = [];
  readonly positions: Positions;
  /** For each prefix length that has been asked about, the duplicates indexed by that prefix of their paths. */
  readonly #duplicatesByStart: Map<string, JsonPath[]>[] = [];
  readonly #found: { offset: number; diagnostic: Diagnostic }[] = [];

  constructor(source: SourceFile, maxDepth?: number) {
    const text = withoutBom(source.text ?? "");
    this.file = source.path;
    this.positions = new Positions(text);
    try {
      if (source.fault) throw new JsoncError(source.fault, 0);
      const { value = {}, duplicates } = parseJsonc(text, maxDepth);
      if (!isObject(value)) throw new JsoncError("The file must hold an object: { … }.", this.positions.offsetOf([]));
      this.root = value;
      this.duplicates = duplicates;
    } catch (error) {
      if (!(error instanceof JsoncError)) throw error;
      this.fault = this.#record("error", error.offset, error.message);
    }
  }

  /** Everything reported, in file order. */
  get diagnostics(): Diagnostic[] {
    return this.#found.sort((a, b) => a.offset - b.offset).map(({ diagnostic }) => diagnostic);
  }

  report(severity: Diagnostic["severity"], path: JsonPath, message: string, part?: "key"): Diagnostic {
    return this.#record(severity, this.positions.offsetOf(path, part), message);
  }

  place(path: JsonPath): Place {
    return { file: this.file, path, locate: (...more) => this.#at(this.positions.offsetOf([...path, ...more])) };
  }

  /** The repeated keys at or below `start`. */
  duplicatesIn(start: JsonPath): JsonPath[] {
    if (this.duplicates.length === 0) return [];
    let index = this.#duplicatesByStart[start.length];
    if (!index) {
      index = this.#duplicatesByStart[start.length] = new Map();
      for (const path of this.duplicates) {
        const key = JSON.stringify(path.slice(0, start.length));
        addTo(index, key, path);
      }
    }
    return index.get(JSON.stringify(start)) ?? [];
  }

  #at(offset: number): string {
    return `${this.file}:${this.positions.lineAndColumn(offset)}`;
  }

  #record(severity: Diagnostic["severity"], offset: number, message: string): Diagnostic {
    const diagnostic = { severity, at: this.#at(offset), message };
    this.#found.push({ offset, diagnostic });
    if (this.#found.length > MAX_DIAGNOSTICS) {
      const first = describeDiagnostic(this.diagnostics[0] ?? diagnostic);
      throw new OversizedFileError(this.file, `The file has more than 20,000 faults. The first is at ${first}`);
    }
    return diagnostic;
  }
}

/** A part of a document that one fault makes unusable as a whole: a root, a backend, a group or an entry. */
export class Scope {
  readonly document: ConfigDocument;
  readonly path: JsonPath;
  readonly faults: Diagnostic[] = [];
  /** While set, faults count against this part but are not reported. */
  isSilent = false;
  readonly #label: string;

  /** `label` starts each message, such as `Group "triage": `. */
  constructor(document: ConfigDocument, path: JsonPath, label = "") {
    this.document = document;
    this.path = path;
    this.#label = label;
  }

  /** `at` leads from this part to the fault. */
  fail(at: JsonPath, message: string, part?: "key"): void {
    if (this.isSilent) this.faults.push({ severity: "error", message: this.#label + message });
    else this.faults.push(this.document.report("error", [...this.path, ...at], this.#label + message, part));
  }

  /** `path` is one of the document's `duplicates`, so it starts at the root. */
  failDuplicate(path: JsonPath): void {
    this.fail(path.slice(this.path.length), `The key "${path.at(-1)}" is there twice. Keep one.`, "key");
  }

  warn(at: JsonPath, message: string, part?: "key"): void {
    this.document.report("warning", [...this.path, ...at], this.#label + message, part);
  }

  /** The number at `at` as it was written, which a double may not hold. */
  numberText(at: JsonPath, value: number): string {
    return this.document.positions.numberText([...this.path, ...at], value);
  }

  /** The numbers in the value at `at` that a double may round, each as its rounded value and its written text. */
  findLongNumbers(value: unknown, at: JsonPath = []): [string, string][] {
    if (!this.document.positions.hasLongNumbers) return [];
    if (typeof value === "object" && value !== null)
      return Object.entries(value).flatMap(([key, member]) => this.findLongNumbers(member, [...at, key]));
    if (typeof value !== "number" || Number.isSafeInteger(value)) return [];
    const written = this.numberText(at, value);
    return LONG_NUMBER.test(written) ? [[String(value), written]] : [];
  }

  /** Every fault's message without the label, or nothing when there is none. */
  get summary(): string | undefined {
    if (this.faults.length === 0) return undefined;
    return this.faults.map(({ message }) => message.slice(this.#label.length)).join(" ");
  }
}

export function describeDiagnostic({ at, message }: Diagnostic): string {
  return at ? `${at}: ${message}` : message;
}
