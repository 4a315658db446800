import { badUsage } from "../../errors.js";

/** `what` starts a sentence. The placeholder of a suggested command is no reason. */
export function requireReason(what: string, given: string = ""): string {
  const reason = given.trim();
  if (reason === "") throw badUsage(`${what} carries a reason.`, 'Give one with -m "YOUR REASON".');
  if (/^\W*your[ _]reason\W*$/i.test(reason))
    throw badUsage(
      '"YOUR REASON" is only a placeholder.',
      "Say why in your own words, for the archive.",
    );
  return reason;
}
