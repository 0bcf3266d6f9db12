// The record of who used the models: a row for each day, person, project and model.
import { type SQL, sql } from 'drizzle-orm'
import type { PgColumn } from 'drizzle-orm/pg-core'
import { groupUsage, usageScope } from '../auth/usage-report.ts'
import type { Logger } from '../config/logger.ts'
import type { Db } from '../db/database.ts'
import { modelUsage } from '../db/usage-schema.ts'
import { DAY_MS } from '../protocol/days.ts'
import { Refusal } from '../protocol/errors.ts'
import type { UsageFilter, UsageTotals, UsageView } from '../protocol/pool.ts'
import type { User } from '../protocol/team.ts'
import type { Use } from './types.ts'

/** A step never waits for its record, and a crash loses at most this much of it. */
const FLUSH_MS = 2_000
const DEFAULT_DAYS = 30
const SUMS = ['requests', 'promptTokens', 'cachedTokens', 'outputTokens', 'slotSeconds', 'waitSeconds'] as const

type Row = typeof modelUsage.$inferSelect

export interface Usage {
  add(use: Use): void
  /** Admins see everything, managers all of their projects, and everyone their own. */
  report(reader: User, filter: UsageFilter): Promise<UsageView>
  close(): Promise<void>
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10)
}

async function save(db: Db, rows: Row[]): Promise<void> {
  const given = (column: PgColumn): SQL => sql`excluded.${sql.identifier(column.name)}`
  const { day, personId, projectId, model, longestWaitSeconds: longest } = modelUsage
  const sums = Object.fromEntries(SUMS.map((name) => [name, sql`${modelUsage[name]} + ${given(modelUsage[name])}`]))
  const set = { ...sums, longestWaitSeconds: sql`greatest(${longest}, ${given(longest)})` }
  await db
    .insert(modelUsage)
    .values(rows)
    .onConflictDoUpdate({ target: [day, personId, projectId, model], set })
}

async function read(db: Db, reader: User, filter: UsageFilter): Promise<UsageView> {
  const to = filter.to ?? dayOf(Date.now())
  const from = filter.from ?? dayOf(Date.parse(to) - (DEFAULT_DAYS - 1) * DAY_MS)
  if (from > to) throw new Refusal('bad_input', `from (${from}) is after to (${to}). Swap them.`)
  const where = await usageScope(db, reader, modelUsage, { ...filter, from, to })
  const totals = {
    ...Object.fromEntries(SUMS.map((name) => [name, sql`coalesce(sum(${modelUsage[name]}), 0)`.mapWith(Number)])),
    longestWaitSeconds: sql`coalesce(max(${modelUsage.longestWaitSeconds}), 0)`.mapWith(Number),
  } as Record<keyof UsageTotals, SQL<number>>
  return { from, to, ...(await groupUsage<UsageTotals>(db, modelUsage, totals, where)) }
}

export function createUsage(db: Db, logger: Logger): Usage {
  const pending = new Map<string, Row>()
  let saving = Promise.resolve()

  function merge(row: Row): void {
    const key = JSON.stringify([row.day, row.personId, row.projectId, row.model])
    const known = pending.get(key)
    if (!known) return void pending.set(key, row)
    for (const name of SUMS) known[name] += row[name]
    known.longestWaitSeconds = Math.max(known.longestWaitSeconds, row.longestWaitSeconds)
  }

  const flush = (): Promise<void> =>
    (saving = saving.then(async () => {
      // In one order everywhere, so that two processes never hold each other's rows.
      const rows = [...pending].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, row]) => row)
      pending.clear()
      if (rows.length === 0) return
      await save(db, rows).catch((err: unknown) => {
        logger.warn({ err }, 'usage could not be saved, and will be tried again')
        rows.forEach(merge)
      })
    }))
  const timer = setInterval(() => void flush(), FLUSH_MS).unref()

  return {
    add: ({ personId = '', projectId = '', model, promptTokens, cachedTokens = 0, outputTokens, slotMs, waitMs }) =>
      merge({
        day: dayOf(Date.now()),
        personId,
        projectId,
        model,
        requests: 1,
        promptTokens,
        cachedTokens,
        outputTokens,
        slotSeconds: slotMs / 1_000,
        waitSeconds: waitMs / 1_000,
        longestWaitSeconds: waitMs / 1_000,
      }),
    report: (reader, filter) => flush().then(() => read(db, reader, filter)),
    close() {
      clearInterval(timer)
      return flush()
    },
  }
}
