import { type AST, RegExpParser, visitRegExpAST } from "@eslint-community/regexpp";
import type { Budget } from "./budget.ts";

/** As steps of a budget: parsing one character of a pattern, and compiling one character of a class. */
const PARSE_STEPS = 10;
const COMPILE_STEPS = 500;
const WORD = /\w/;
const LINE_END = /[\n\r\u2028\u2029]/;

/**
 * A JavaScript regular expression that is matched within a budget. `RegExp` backtracks, which can take years
 * and cannot be stopped, and RE2 has no lookahead, which generated schemas often use. This follows every way
 * through the pattern at once, so `^(a+)+$` is as quick as any other.
 */
export class Pattern {
  readonly tree: AST.Pattern;
  readonly isUnicode: boolean;
  /** The groups that a backreference reads. No other group's text is kept. */
  readonly captured: AST.CapturingGroup[] = [];
  readonly #classes = new Map<AST.Node, RegExp>();
  readonly #budget: Budget;

  /** Throws a SyntaxError. A pattern that is valid only without the `u` flag, such as `\_`, is read without it. */
  constructor(source: string, budget: Budget) {
    this.#budget = budget;
    // The parser links each backreference to every group of its name, which is quadratic.
    budget.spend(source.length * (PARSE_STEPS + source.split("(?<").length));
    const parse = (unicode: boolean): AST.Pattern =>
      new RegExpParser().parsePattern(source, 0, source.length, { unicode });
    try {
      [this.tree, this.isUnicode] = [parse(true), true];
    } catch {
      [this.tree, this.isUnicode] = [parse(false), false];
    }
    visitRegExpAST(this.tree, {
      onCapturingGroupEnter: (group) => group.references.length > 0 && this.captured.push(group),
    });
  }

  test(text: string): boolean {
    this.#budget.spend(text.length + 1);
    return new Search(this, this.isUnicode ? Array.from(text) : text, this.#budget).findsMatch();
  }

  /** Tests one character. That cannot backtrack, so `RegExp` does it. */
  accepts(node: AST.Character | CharacterClass, character: string, flags: string): boolean {
    if (node.type === "Character" && !flags.includes("i")) return character.codePointAt(0) === node.value;
    let regExp = this.#classes.get(node);
    if (!regExp) {
      this.#budget.spend(node.raw.length * COMPILE_STEPS);
      regExp = new RegExp(node.raw, flags + (this.isUnicode ? "u" : ""));
      this.#classes.set(node, regExp);
    }
    return regExp.test(character);
  }
}

type CharacterClass = AST.CharacterClass | AST.CharacterSet | AST.ExpressionCharacterClass;

/** How far a match has come, as one number: its position, plus the width of the text times its captures' index. */
type State = number;
type States = Set<State>;
/** A start and an end for each captured group. */
type Captures = number[];

interface Mode {
  /** -1 inside a lookbehind, which reads backwards. */
  direction: 1 | -1;
  /** As set by a group such as `(?i:…)`. */
  flags: string;
}

/** One pattern against one text. Each method takes the states before a node, and gives all those after it. */
class Search {
  readonly #pattern: Pattern;
  readonly #text: string | string[];
  readonly #budget: Budget;
  readonly #width: number;
  readonly #captures: Captures[] = [[]];
  readonly #captureIndexes = new Map<string, number>();

  constructor(pattern: Pattern, text: string | string[], budget: Budget) {
    this.#pattern = pattern;
    this.#text = text;
    this.#budget = budget;
    this.#width = text.length + 1;
  }

  findsMatch(): boolean {
    const { alternatives } = this.#pattern.tree;
    const isAnchored = alternatives.every(({ elements }) => elements[0]?.raw === "^");
    const starts = new Set(Array(isAnchored ? 1 : this.#width).keys());
    return this.#either(alternatives, starts, { direction: 1, flags: "" }).size > 0;
  }

  #either(alternatives: AST.Alternative[], states: States, mode: Mode): States {
    const after: States = new Set();
    for (const { elements } of alternatives) {
      let reached = states;
      for (const element of mode.direction === 1 ? elements : elements.toReversed())
        reached = this.#advance(element, reached, mode);
      this.#budget.spend(reached.size + 1);
      for (const state of reached) after.add(state);
    }
    return after;
  }

  #advance(node: AST.Element, states: States, mode: Mode): States {
    this.#budget.spend(states.size + 1);
    if (states.size === 0) return states;
    if (node.type === "Quantifier") return this.#repeat(node, states, mode);
    if (node.type === "Group") return this.#either(node.alternatives, states, modeInside(node, mode));
    if (node.type === "CapturingGroup" && node.references.length === 0)
      return this.#either(node.alternatives, states, mode);
    const after: States = new Set();
    for (const state of states) for (const next of this.#step(node, state, mode)) after.add(next);
    return after;
  }

  /** Past the minimum, a state that was reached before is not followed again, which is what ends backtracking. */
  #repeat({ element, min, max }: AST.Quantifier, states: States, mode: Mode): States {
    let newest = states;
    for (let count = 0; count < min && newest.size > 0; count++)
      newest = this.#advance(element, newest, mode);
    const all = new Set(newest);
    for (let count = min; count < max && newest.size > 0; count++) {
      const reached = this.#advance(element, newest, mode);
      this.#budget.spend(reached.size);
      newest = new Set();
      for (const state of reached) if (!all.has(state)) newest.add(state);
      for (const state of newest) all.add(state);
    }
    return all;
  }

  #step(node: Exclude<AST.Element, AST.Quantifier | AST.Group>, state: State, mode: Mode): Iterable<State> {
    if (node.type === "Assertion") return this.#assert(node, state, mode);
    if (node.type === "CapturingGroup") return this.#capture(node, state, mode);
    if (node.type === "Backreference") return this.#recall(node, state, mode);
    const character = this.#text[(state % this.#width) + Math.min(mode.direction, 0)];
    const isMatch = character !== undefined && this.#pattern.accepts(node, character, mode.flags);
    return isMatch ? [state + mode.direction] : [];
  }

  #assert(node: AST.Assertion, state: State, { flags }: Mode): State[] {
    const at = state % this.#width;
    if (node.kind === "lookahead" || node.kind === "lookbehind") {
      const direction = node.kind === "lookahead" ? 1 : -1;
      const ends = [...this.#either(node.alternatives, new Set([state]), { direction, flags })];
      if (node.negate) return ends.length === 0 ? [state] : [];
      return ends.map((end) => end - (end % this.#width) + at);
    }
    const [before, after] = [this.#text[at - 1], this.#text[at]];
    if (node.kind === "word")
      return (WORD.test(before ?? "") !== WORD.test(after ?? "")) !== node.negate ? [state] : [];
    const beside = node.kind === "start" ? before : after;
    return beside === undefined || (flags.includes("m") && LINE_END.test(beside)) ? [state] : [];
  }

  #capture(group: AST.CapturingGroup, state: State, mode: Mode): State[] {
    const { captured } = this.#pattern;
    return [...this.#either(group.alternatives, new Set([state]), mode)].map((end) => {
      this.#budget.spend(captured.length * PARSE_STEPS);
      const [from, to] = [state % this.#width, end % this.#width];
      const captures = [...this.#capturesOf(end)];
      const slot = 2 * captured.indexOf(group);
      [captures[slot], captures[slot + 1]] = [Math.min(from, to), Math.max(from, to)];
      const key = captures.join();
      const index = this.#captureIndexes.get(key) ?? this.#captures.push(captures) - 1;
      this.#captureIndexes.set(key, index);
      return index * this.#width + to;
    });
  }

  /** A group that has captured nothing matches the empty text. */
  #recall({ resolved }: AST.Backreference, state: State, { direction, flags }: Mode): State[] {
    const captures = this.#capturesOf(state);
    const slots = [resolved].flat().map((group) => 2 * this.#pattern.captured.indexOf(group));
    const slot = slots.find((each) => captures[each] !== undefined) ?? -2;
    const [from = 0, to = 0] = [captures[slot], captures[slot + 1]];
    const start = (state % this.#width) - (direction === 1 ? 0 : to - from);
    this.#budget.spend(to - from + slots.length * this.#pattern.captured.length);
    const read = (at: number): string | undefined =>
      flags.includes("i") ? this.#text[at]?.toLowerCase() : this.#text[at];
    for (let offset = 0; offset < to - from; offset++)
      if (read(from + offset) !== read(start + offset)) return [];
    return [state + direction * (to - from)];
  }

  #capturesOf(state: State): Captures {
    return this.#captures[Math.floor(state / this.#width)] ?? [];
  }
}

function modeInside({ modifiers }: AST.Group, mode: Mode): Mode {
  if (!modifiers) return mode;
  const flags = [...new Set(mode.flags + modifiers.add.raw)].filter(
    (flag) => !modifiers.remove?.raw.includes(flag),
  );
  return { ...mode, flags: flags.join("") };
}
