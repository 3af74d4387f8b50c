/**
 * Checks JSON text as its bytes arrive and notes where the outer members lie, without building any value. It accepts
 * exactly what `JSON.parse` does, so a peer is never handed bytes that it would choke on or read another way.
 */

// States. A table entry below OPEN is the next state; the others are actions.
const BAD = 0;
const VALUE = 1;
const FIRST_ITEM = 2;
const KEY = 3;
const FIRST_KEY = 4;
const AFTER_KEY = 5;
const AFTER_VALUE = 6;
const IN_KEY = 7;
const IN_TEXT = 8;
const IN_KEY_ESCAPE = 9;
const IN_TEXT_ESCAPE = 10;
const OPEN = 250;
const CLOSE = 251;
const COMMA = 252;
const COLON = 253;
const LINE_BREAK = 254;

const STATES = 48;
const DIGITS = "0123456789";
const table = new Uint8Array(STATES << 8);
const canEnd = new Set([AFTER_VALUE]);
let states = IN_TEXT_ESCAPE + 1;

function on(state: number, characters: string, next: number): number {
  for (let i = 0; i < characters.length; i++) table[(state << 8) | characters.charCodeAt(i)] = next;
  return next;
}

function copy(from: number, to: number): number {
  table.copyWithin(to << 8, from << 8, (from + 1) << 8);
  return to;
}

function defineString(inside: number, escaped: number, after: number): void {
  table.fill(inside, (inside << 8) | 0x20, (inside + 1) << 8);
  on(inside, '"', after);
  on(inside, "\\", escaped);
  on(escaped, '"\\/bfnrt', inside);
  let hex = on(escaped, "u", states++);
  for (let left = 3; left >= 0; left--) hex = on(hex, `${DIGITS}abcdefABCDEF`, left > 0 ? states++ : inside);
}

function defineNumber(): void {
  const complete = (): number => {
    canEnd.add(states);
    return copy(AFTER_VALUE, states++);
  };
  const [zero, whole, fraction, exponent] = [complete(), complete(), complete(), complete()];
  for (const start of [VALUE, on(VALUE, "-", states++)]) {
    on(start, DIGITS, whole);
    on(start, "0", zero);
  }
  const [point, mark, sign] = [states++, states++, states++];
  on(whole, DIGITS, whole);
  for (const state of [zero, whole]) on(state, ".", point);
  for (const state of [point, fraction]) on(state, DIGITS, fraction);
  for (const state of [zero, whole, fraction]) on(state, "eE", mark);
  on(mark, "+-", sign);
  for (const state of [mark, sign, exponent]) on(state, DIGITS, exponent);
}

function defineGrammar(): void {
  on(AFTER_VALUE, ",", COMMA);
  on(AFTER_VALUE, "]}", CLOSE);
  on(AFTER_VALUE, " \t", AFTER_VALUE);
  for (const state of [VALUE, KEY, AFTER_KEY, AFTER_VALUE]) on(state, "\r\n", LINE_BREAK);
  defineString(on(KEY, '"', IN_KEY), IN_KEY_ESCAPE, AFTER_KEY);
  defineString(on(VALUE, '"', IN_TEXT), IN_TEXT_ESCAPE, AFTER_VALUE);
  defineNumber();
  for (const word of ["true", "false", "null"]) {
    let state = VALUE;
    for (let i = 0; i < word.length; i++)
      state = on(state, word.charAt(i), i < word.length - 1 ? states++ : AFTER_VALUE);
  }
  on(VALUE, "[{", OPEN);
  on(AFTER_KEY, ":", COLON);
  on(copy(VALUE, FIRST_ITEM), "]", CLOSE);
  on(copy(KEY, FIRST_KEY), "}", CLOSE);
  for (const state of [VALUE, FIRST_ITEM, KEY, FIRST_KEY, AFTER_KEY]) on(state, " \t", state);
}
defineGrammar();

const OPEN_BRACE = 0x7b;
const SPACE = 0x20;
const BACKSLASH = 0x5c;
/** Members deeper than this are checked and not noted. */
const MAX_LEVELS = 2;
const FIRST_MARKS = 256;
/** No message has this many members, and the marks of a line like `[1,1,…` would take eight times its size. */
const MAX_MESSAGE_MARKS = 1 << 20;

/** From this length, reading four bytes at a time saves more than creating a DataView costs. */
const LONG_FEED = 256;

/**
 * Passes over the inside of a string, four bytes at a time, and gives the index of the first byte that is not plain text
 * or a two-byte escape. It may stop sooner near `end`.
 */
function skipText(words: DataView, start: number, end: number): number {
  let i = start;
  while (i + 4 < end) {
    const word = words.getInt32(i, true);
    // A subtraction borrows, and so sets a byte's top bit, for a control character or a quote, and for a backslash.
    const found = (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;
    if (found === 0) i += 4;
    else {
      i += found & 0x80 ? 0 : found & 0x8000 ? 1 : found & 0x800000 ? 2 : 3;
      if (words.getUint8(i) !== BACKSLASH || table[(IN_TEXT_ESCAPE << 8) | words.getUint8(i + 1)] !== IN_TEXT) break;
      i += 2;
    }
  }
  return i;
}

export class Scanner {
  /**
   * Four numbers for each member found, children before their parent: its depth, where it starts, its colon (for an
   * array item, the byte before it) and where it ends.
   */
  marks = new Int32Array(FIRST_MARKS);
  /** How many of `marks` are in use. */
  marked = 0;
  /** The bytes fed since the last reset. */
  length = 0;
  /** Whether a line break has been replaced since the last reset. */
  hasRewritten = false;
  private state = VALUE;
  private depth = 0;
  /** The opening bracket at each depth. */
  private open: Uint8Array = new Uint8Array(64);
  private readonly starts = [0, 0, 0];
  private readonly colons = [0, 0, 0];

  /** With `levels` 2, the members of the objects directly inside the outer value are noted too. */
  constructor(private readonly levels: 1 | 2) {}

  get isComplete(): boolean {
    return this.depth === 0 && canEnd.has(this.state);
  }

  /** The bracket that opens the text, or 0 for a scalar. */
  get opener(): number {
    return this.open[1] as number;
  }

  get isBad(): boolean {
    return this.state === BAD;
  }

  reset(): void {
    if (this.marked > FIRST_MARKS) this.marks = new Int32Array(FIRST_MARKS);
    this.hasRewritten = false;
    this.marked = this.length = this.depth = this.open[1] = 0;
    this.state = VALUE;
  }

  /** Line breaks between tokens become spaces in `bytes`: a line-based peer would take them for a message's end. */
  feed(bytes: Uint8Array, start: number, end: number): void {
    const offset = this.length - start;
    this.length += end - start;
    const steps = table;
    const words = end - start > LONG_FEED ? new DataView(bytes.buffer, bytes.byteOffset) : undefined;
    let { state, depth, open } = this;
    let i = start;
    while (i < end) {
      const byte = bytes[i] as number;
      const next = steps[(state << 8) | byte] as number;
      i++;
      if (words && (next === IN_TEXT || next === IN_KEY)) {
        i = skipText(words, i, end);
        state = i < end ? (steps[(next << 8) | (bytes[i++] as number)] as number) : next;
      } else if (next < OPEN) {
        state = next;
        // A run of text, digits or spaces is faster in this loop, where a lookup does not wait for the one before.
        while (i < end && steps[(next << 8) | (bytes[i] as number)] === next) i++;
      } else if (next === COLON) {
        if (depth <= MAX_LEVELS) this.colons[depth] = offset + i - 1;
        state = VALUE;
      } else if (next === OPEN) {
        if (++depth === open.length) open = this.growOpen();
        open[depth] = byte;
        if (depth <= MAX_LEVELS) this.noteStart(depth, offset + i - 1);
        state = byte === OPEN_BRACE ? FIRST_KEY : FIRST_ITEM;
      } else if (next === LINE_BREAK) {
        bytes[--i] = SPACE;
        this.hasRewritten = true;
      } else if (depth <= MAX_LEVELS && !this.noteEnd(depth, state, offset + i - 1)) state = BAD;
      else if (next === COMMA) state = open[depth] === OPEN_BRACE ? KEY : VALUE;
      // In ASCII each closing bracket is two places after its opening one.
      else state = byte === (open[depth--] as number) + 2 ? AFTER_VALUE : BAD;
    }
    this.state = state;
    this.depth = depth;
  }

  /** Notes that a member may start after the bracket or comma at `at`. */
  private noteStart(depth: number, at: number): void {
    this.starts[depth] = at + 1;
    this.colons[depth] = at;
  }

  /** Marks the member that the comma or bracket at `at` ends. False if none can end there, or there are too many. */
  private noteEnd(depth: number, state: number, at: number): boolean {
    if (depth === 0) return false;
    const isWanted = depth === 1 || (this.levels === 2 && this.open[depth] === OPEN_BRACE);
    if (!isWanted || state === FIRST_ITEM || state === FIRST_KEY) return true;
    if (this.marked === this.marks.length && !this.growMarks()) return false;
    const { marks, marked } = this;
    marks[marked] = depth;
    marks[marked + 1] = this.starts[depth] as number;
    marks[marked + 2] = this.colons[depth] as number;
    marks[marked + 3] = at;
    this.marked = marked + 4;
    this.noteStart(depth, at);
    return true;
  }

  private growMarks(): boolean {
    if (this.marked >= MAX_MESSAGE_MARKS && this.levels === 2) return false;
    const grown = new Int32Array(this.marked * 2);
    grown.set(this.marks);
    this.marks = grown;
    return true;
  }

  private growOpen(): Uint8Array {
    const grown = new Uint8Array(this.open.length * 2);
    grown.set(this.open);
    this.open = grown;
    return grown;
  }
}
