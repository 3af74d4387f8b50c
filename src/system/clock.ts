/** Milliseconds on a clock that is never set back. Unlike `performance.now` it loads no module. */
export function elapsedMs(): number {
  return process.uptime() * 1000;
}

export function delay(ms: number): Promise<void> {
  return new Promise((done) => setTimeout(done, ms));
}

/** Waits for `work`, but no longer than `ms`. */
export function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((done) => {
    const timer = setTimeout(done, ms);
    const finish = (): void => {
      clearTimeout(timer);
      done();
    };
    work.then(finish, finish);
  });
}

/** Converts seconds to a timer's delay. It is capped, because Node fires at once for a delay of 2^31 ms or more. */
export function toTimerMs(seconds: number): number {
  return Math.min(seconds * 1000, 2 ** 31 - 1);
}
