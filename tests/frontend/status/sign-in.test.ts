import { afterEach, expect, setSystemTime, test } from "bun:test";
import { makeLink, SignIn } from "../../../src/frontend/status/sign-in.ts";

const keyFor = ({ key }: SignIn) =>
  String(new URL(makeLink({ origin: "http://localhost", key })).searchParams.get("key"));
const skipMinutes = (minutes: number) => setSystemTime(Date.now() + minutes * 60_000);

afterEach(() => setSystemTime());

test("a link lapses, cannot be altered, and is for one process", () => {
  const signIn = new SignIn("token");
  const [early, late] = [keyFor(signIn), keyFor(signIn)];
  expect(new SignIn("token").redeem(early, false, "/status")).toBeUndefined();
  for (const altered of [`z${early}`, `${early}=`, ""])
    expect(signIn.redeem(altered, false, "/status")).toBeUndefined();
  skipMinutes(14);
  expect(signIn.redeem(early, true, "/status")).toEndWith("; Secure");
  skipMinutes(2);
  expect(signIn.redeem(late, false, "/status")).toBeUndefined();
});

test("a cookie holds for a week wherever the token is the same", () => {
  const signIn = new SignIn("token");
  const cookie = String(signIn.redeem(keyFor(signIn), false, "/status")).split(";")[0];
  expect(new SignIn("token").accepts(`other=1; ${cookie}`)).toBe(true);
  expect(new SignIn("another").accepts(cookie)).toBe(false);
  expect(signIn.accepts(cookie.replace(/=.*/, `=${keyFor(signIn)}`))).toBe(false);
  skipMinutes(7 * 24 * 60 + 1);
  expect(signIn.accepts(cookie)).toBe(false);
});
