// How rules 1 graded.

import type { Grade } from "../../domain/result.js";
import { failed, PASSED } from "../../domain/result.js";
import type { GradingRules } from "../../measure/checks/grade.js";
import { finalObject, readJudgement } from "../../measure/checks/judgement.js";
import type { CheckKind, Deferred, Seen } from "../../measure/checks/kind.js";
import type { Schema } from "../../measure/checks/kinds/json-schema.js";
import { checkSchemaWith } from "../../measure/checks/kinds/json-schema.js";
import type { Pattern } from "../../measure/checks/patterns.js";
import { RULES_2 } from "../v2/rules.js";

const later = RULES_2.grading;

export const GRADING_1: GradingRules = {
  // Reasoning inside a chat model's output was part of its answer.
  readTrial: (trial) => later.readTrial({ ...trial, traits: { ...trial.traits, chat: false } }),
  runKind,
  prejudge: (question) =>
    saysNothing(question.output.trim()) ? failed("says nothing") : undefined,
  // The verdict had to end the reply, and to have no further keys.
  readJudgement: (question, reply) =>
    readJudgement(question, reply, (text, _kind, quoted) =>
      finalObject(text, ["verdict", "score"], quoted),
    ),
};

function runKind(kind: CheckKind, expected: unknown, seen: Seen): Grade | Deferred {
  if (kind.key === "leads_with") return leadsWith(expected as string, seen.text);
  if (kind.key === "json_schema") return checkSchemaWith(isMultiple, expected as Schema, seen);
  if (kind.key === "count") {
    const { of, min = 0, max = Infinity } = expected as { of?: string; min?: number; max?: number };
    const found = COUNTERS[of ?? ""]?.(seen.text);
    if (found !== undefined)
      return found >= min && found <= max ? PASSED : failed(`has ${found} ${of}`);
  }
  return later.runKind(kind, expected, { ...seen, compile });
}

/** Another dialect's syntax was read as JavaScript reads it: \A was the letter A. */
function compile({ source, flags = "ms", ignoreCase }: Pattern): RegExp {
  return new RegExp(source, [...new Set(`${flags}${ignoreCase ? "gi" : "g"}`)].join(""));
}

function leadsWith(word: string, text: string): Grade {
  const folded = (each: string): string => each.trim().toLowerCase().normalize();
  return folded(text).split(/[\s.,!:]/, 1)[0] === folded(word)
    ? PASSED
    : failed("leads with another word");
}

/** In binary, so that 19.99 was no multiple of 0.01. */
function isMultiple(step: number, value: number): boolean {
  return value / step === Number.parseInt(String(value / step), 10);
}

const NEVER_A_STOP = /\b(?:e\.g|i\.e|vs|cf|mr|mrs|ms|dr|prof|st)\.|^[ \t]*\d+\.(?=[ \t]+\S)/gim;

const COUNTERS: Record<string, (text: string) => number> = {
  words: (text) => text.match(/[\p{L}\p{N}_]+/gu)?.length ?? 0,
  sentences: (text) =>
    text
      .replace(NEVER_A_STOP, (found) => found.replaceAll(".", ""))
      .split(/[.!?]["'”’)\]*_]{0,3}(?:\s|$)|[。！？]|\n[ \t\r]*\n/)
      .filter((part) => /[\p{L}\p{N}]/u.test(part)).length,
};

const LEAD_IN =
  /^(?:thought process|solution|answer|reasoning|respuesta|解|かいせつ|let'?s (?:think|solve|work)[\w ]{0,30}step by step)\W*$/iu;

function saysNothing(text: string): boolean {
  return (
    LEAD_IN.test(text) ||
    !/[\p{L}\p{N}\p{Emoji_Presentation}]/u.test(text) ||
    /^[^\n\d]{0,60}:$/.test(text)
  );
}
