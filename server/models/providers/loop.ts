// A small model can fall into saying one thing over and over, and would hold its slot until the limit on output.

/** Tables and rules repeat too, but rarely for this long without any change. */
export const MAX_REPEATED_CHARS = 1_200
const WINDOW_CHARS = 8_000
const LOOK_EVERY_CHARS = 128

/** How much of the text's end only repeats what stands right before it, once a third copy has begun; else 0. */
export function repeatedAtEnd(text: string): number {
  const size = Math.min(text.length, WINDOW_CHARS)
  const at = (back: number): number => text.charCodeAt(text.length - 1 - back)
  // The Z algorithm, read backwards: for each period, how far the end agrees with the text that much earlier.
  const agrees = new Int32Array(size)
  for (let period = 1, from = 0, to = 0; period < size; period++) {
    let length = period < to ? Math.min(to - period, agrees[period - from]!) : 0
    while (period + length < size && at(length) === at(period + length)) length++
    if (length > MAX_REPEATED_CHARS && length > period) return length
    agrees[period] = length
    if (period + length > to) [from, to] = [period, period + length]
  }
  return 0
}

export class Looping extends Error {}

export interface WatchedText {
  /** Without its repeats, once it has looped. */
  text: string
  /** Throws `Looping`. */
  add(chunk: string): void
}

/** `isCopied` spares a reply that only writes out what its prompt holds. */
export function watchText(isCopied: (repeated: string) => boolean): WatchedText {
  let nextLook = MAX_REPEATED_CHARS
  return {
    text: '',
    add(chunk) {
      this.text += chunk
      if (this.text.length <= nextLook) return
      nextLook = this.text.length + LOOK_EVERY_CHARS
      const length = repeatedAtEnd(this.text)
      if (length === 0 || isCopied(this.text.slice(-length))) return
      // Left in the history, the repeats would draw the next reply into the same loop.
      this.text = this.text.slice(0, -length).toWellFormed()
      throw new Looping()
    },
  }
}
