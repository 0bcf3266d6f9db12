import { DAY_MS } from '../../server/protocol/days.ts'
import type { UsageTotals } from '../../server/protocol/pool.ts'
import type { RunTotals, UsageReport } from '../../server/protocol/usage.ts'

export type Totals = UsageTotals & RunTotals
export type Row = Totals & { id: string; name: string }
export type Grouping = 'byPerson' | 'byProject' | 'byModel' | 'byDay'

const NOTHING: Totals = {
  requests: 0,
  promptTokens: 0,
  cachedTokens: 0,
  outputTokens: 0,
  slotSeconds: 0,
  waitSeconds: 0,
  longestWaitSeconds: 0,
  runs: 0,
  outcomes: { verified: 0, unverified: 0, answered: 0, failed: 0, stopped: 0 },
  toolCalls: 0,
  toolFailures: 0,
}

/** Joins what the models counted with what the runs did. Either may know of a group that the other does not. */
export function rowsOf(report: UsageReport, grouping: Grouping): Row[] {
  const rows = new Map<string, Row>()
  for (const group of [...report[grouping], ...report.runs[grouping]])
    rows.set(group.id, { ...NOTHING, ...rows.get(group.id), ...group })
  return [...rows.values()]
}

export function dayAt(time: number): string {
  return new Date(time).toISOString().slice(0, 10)
}

export function firstOfLast(days: number, now: number): string {
  return dayAt(now - (days - 1) * DAY_MS)
}

/** Every day of the report, the empty ones too. */
export function daysOf(report: UsageReport): Row[] {
  const known = new Map(rowsOf(report, 'byDay').map((row) => [row.id, row]))
  const from = Date.parse(report.from)
  return Array.from({ length: (Date.parse(report.to) - from) / DAY_MS + 1 }, (_, index) => {
    const time = from + index * DAY_MS
    const name = new Date(time).toLocaleDateString('en', { month: 'short', day: 'numeric', timeZone: 'UTC' })
    return { ...NOTHING, ...known.get(dayAt(time)), id: dayAt(time), name }
  })
}

export function meanWait({ waitSeconds, requests }: Totals): number {
  return requests > 0 ? waitSeconds / requests : 0
}
