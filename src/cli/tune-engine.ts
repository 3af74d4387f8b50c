/**
 * Has V8 optimise a function only after about ten times the usual number of runs. A call passes through some fifty small
 * functions, which would all fall due in the first burst; compiling them at once then takes more processor time from the
 * client and the backends than relaying does. The scanner's loops still get there within a few large messages.
 */
export function tuneEngine(): void {
  const isNode20 = Number.parseInt(process.versions.v8, 10) < 12;
  const flag = isNode20 ? "--interrupt-budget=2000000" : "--invocation-count-for-turbofan=30000";
  process.getBuiltinModule("node:v8").setFlagsFromString(flag);
}
