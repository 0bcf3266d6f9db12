import type { Reply } from '../../server/models/types.ts'

export interface Limits {
  requests: number
  outputTokens: number
  minutes: number
}

export interface Spent {
  requests: number
  promptTokens: number
  /** Among the prompt's. */
  cachedTokens: number
  outputTokens: number
}

export const SPENT = 'The budget of this attempt is spent.'

/** What one attempt may use. Every contestant is held to it in the same place: just before a request to the model. */
export interface Budget {
  spent: Spent
  /** Aborts when the time is up. */
  signal: AbortSignal
  /** Whether the attempt wanted more than it was given. */
  ranOut(): boolean
  /** Counts a request and gives the tokens that its reply may take, or 0 to refuse it. */
  allow(wantedTokens?: number): number
  add(usage: Reply['usage']): void
}

export function createBudget(limits: Limits): Budget {
  const spent = { requests: 0, promptTokens: 0, cachedTokens: 0, outputTokens: 0 }
  const signal = AbortSignal.timeout(Math.ceil(limits.minutes * 60_000))
  let refused = false
  return {
    spent,
    signal,
    ranOut: () => refused || signal.aborted || spent.outputTokens >= limits.outputTokens,
    allow(wantedTokens = Infinity) {
      const left = limits.outputTokens - spent.outputTokens
      refused ||= left <= 0 || spent.requests >= limits.requests || signal.aborted
      if (refused) return 0
      spent.requests++
      return Math.min(wantedTokens, left)
    },
    add({ promptTokens, cachedTokens = 0, outputTokens }) {
      spent.promptTokens += promptTokens
      spent.cachedTokens += cachedTokens
      spent.outputTokens += outputTokens
    },
  }
}
