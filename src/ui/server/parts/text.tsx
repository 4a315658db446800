// Someone else's text, as it is, and with what sets it apart from another marked.
import type { Child } from "hono/jsx";
import { cutAt } from "../../../platform/words.js";
import { areAlike, markDifferences, type Piece } from "../../report/differences.js";
import type { Html } from "./layout.js";

/** How much of a shared start is shown before the first difference. */
const LEAD_IN = 200;

export type SideName = "baseline" | "candidate";

/** How many characters of one text are shown. */
export function roomFor(isWhole: boolean): number {
  return isWhole ? Infinity : 6_000;
}

/** Both texts, with their differences marked if they are alike enough for that to help. */
export function marked(before: string, after: string): Record<SideName, Piece[]> {
  const sides = markDifferences(before, after);
  const [baseline, candidate] = areAlike(sides) ? sides : [plain(before), plain(after)];
  return { baseline, candidate };
}

export function plain(text: string): Piece[] {
  return [{ text, isMarked: false }];
}

export function Marks(props: { pieces: readonly Piece[]; side: SideName }): Html {
  const mark = (text: string): Child =>
    props.side === "baseline" ? <del>{text}</del> : <ins>{text}</ins>;
  return <>{props.pieces.map(({ text, isMarked }) => (isMarked ? mark(text) : text))}</>;
}

interface TextProps {
  text: string;
  room?: number;
}

export function Verbatim({ text, room = Infinity }: TextProps): Html {
  return <Excerpt pieces={plain(text)} side="candidate" room={room} />;
}

export function Labelled({ name, ...shown }: TextProps & { name: string }): Html {
  return (
    <>
      <h4>{name}</h4>
      <Verbatim {...shown} />
    </>
  );
}

export function Folded(props: TextProps & { name: string; open?: boolean }): Html {
  return (
    <details open={props.open}>
      <summary>{props.name}</summary>
      <Verbatim {...props} />
    </details>
  );
}

/** `shared` characters at the start are the same on the other side, and mostly folded away. */
export function Excerpt(props: {
  pieces: readonly Piece[];
  side: SideName;
  room: number;
  shared?: number;
}): Html {
  const { pieces, side, room, shared = 0 } = props;
  const whole = pieces.map(({ text }) => text).join("");
  if (whole === "") return <p class="dim">(empty)</p>;
  const start = shared > 4 * LEAD_IN ? cutAt(whole, shared - LEAD_IN).length : 0;
  const end = whole.length > start + room ? cutAt(whole, start + room).length : whole.length;
  const folded = `The first ${start} characters, the same on both sides`;
  return (
    <>
      {start > 0 && <Folded name={folded} text={whole.slice(0, start)} room={room} />}
      {/* A browser drops a newline that comes straight after <pre>, but not after <samp>. */}
      <pre>
        <samp>
          <Marks pieces={sliceOf(pieces, start, end)} side={side} />
        </samp>
      </pre>
      {end < whole.length && <p class="dim">{`${whole.length - end} more characters follow.`}</p>}
    </>
  );
}

/** How many characters two different texts share before their first difference. */
export function sharedStart(one: string, other: string): number {
  if (one === other) return 0;
  let length = 0;
  while (one[length] === other[length]) length += 1;
  return length;
}

function sliceOf(pieces: readonly Piece[], start: number, end: number): Piece[] {
  let offset = 0;
  return pieces.flatMap(({ text, isMarked }) => {
    const kept = text.slice(Math.max(0, start - offset), Math.max(0, end - offset));
    offset += text.length;
    return kept === "" ? [] : [{ text: kept, isMarked }];
  });
}
