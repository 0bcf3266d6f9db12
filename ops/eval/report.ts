import type { Outcome } from '../../server/protocol/events.ts'
import type { Spent } from './budget.ts'
import type { Contestant } from './contestants.ts'

export interface Result extends Spent {
  contestant: Contestant
  task: string
  /** The hidden tests passed on the files as the attempt left them. */
  solved: boolean
  outcome?: Outcome
  seconds: number
  ranOut: boolean
}

export function describeResult({ contestant, task, solved, outcome, ranOut, outputTokens, seconds }: Result): string {
  const notes = [outcome, ranOut && 'out of budget', `${outputTokens} tokens written`, `${seconds} s`].filter(Boolean)
  return `${contestant} ${task}: ${solved ? 'solved' : 'not solved'} (${notes.join(', ')})`
}

/** A row for each contestant. Costs are means for one task. */
export function summarize(results: Result[]): Record<string, Record<string, string | number>> {
  const contestants = [...new Set(results.map(({ contestant }) => contestant))]
  const rows = contestants.map((contestant) => {
    const own = results.filter((result) => result.contestant === contestant)
    const count = (holds: (result: Result) => boolean): number => own.filter(holds).length
    const mean = (key: keyof Spent | 'seconds'): number =>
      own.reduce((sum, result) => sum + result[key], 0) / own.length
    const row = {
      solved: `${count(({ solved }) => solved)} of ${own.length}`,
      'verified, not solved': own[0]!.outcome ? count(({ outcome, solved }) => outcome === 'verified' && !solved) : '',
      'out of budget': count(({ ranOut }) => ranOut),
      requests: Number(mean('requests').toFixed(1)),
      'prompt tokens': Math.round(mean('promptTokens')),
      'of those, not cached': Math.round(mean('promptTokens') - mean('cachedTokens')),
      'output tokens': Math.round(mean('outputTokens')),
      seconds: Math.round(mean('seconds')),
    }
    return [contestant, row] as const
  })
  return Object.fromEntries(rows)
}
