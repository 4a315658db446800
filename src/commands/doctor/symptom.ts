export interface Symptom {
  /** A problem fails the examination. */
  level: "problem" | "warning" | "ok";
  text: string;
}

export const problem = (text: string): Symptom => ({ level: "problem", text });
export const warning = (text: string): Symptom => ({ level: "warning", text });
export const ok = (text: string): Symptom => ({ level: "ok", text });
