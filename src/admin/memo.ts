/** Remembers the latest result for as long as the arguments are the very same. */
export function memo<Arguments extends unknown[], Result>(
  compute: (...args: Arguments) => Result,
): (...args: Arguments) => Result {
  let last: { args: Arguments; result: Result } | undefined;
  return (...args) => {
    if (last?.args.length !== args.length || last.args.some((arg, i) => arg !== args[i]))
      last = { args, result: compute(...args) };
    return last.result;
  };
}
