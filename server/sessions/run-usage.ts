import { and, eq, ne, type SQL, sql } from 'drizzle-orm'
import { groupUsage, usageScope } from '../auth/usage-report.ts'
import type { Db } from '../db/database.ts'
import { runCounts } from '../db/run-schema.ts'
import { Outcome } from '../protocol/events.ts'
import type { UsageFilter } from '../protocol/pool.ts'
import type { User } from '../protocol/team.ts'
import type { RunUsage } from '../protocol/usage.ts'

const { kind, name, count } = runCounts
const sumWhere = (which: SQL | undefined): SQL<number> =>
  sql`coalesce(sum(${count}) filter (where ${which}), 0)`.mapWith(Number)
const CALLS = { toolCalls: sumWhere(ne(kind, 'run')), toolFailures: sumWhere(eq(kind, 'failed')) }
const TOTALS = {
  runs: sumWhere(eq(kind, 'run')),
  outcomes: Object.fromEntries(
    Outcome.options.map((outcome) => [outcome, sumWhere(and(eq(kind, 'run'), eq(name, outcome)))]),
  ) as Record<Outcome, SQL<number>>,
  ...CALLS,
}

export async function runUsage(
  db: Db,
  reader: User,
  filter: UsageFilter & { from: string; to: string },
): Promise<RunUsage> {
  const where = await usageScope(db, reader, runCounts, filter)
  return {
    ...(await groupUsage<RunUsage['total']>(db, runCounts, TOTALS, where)),
    byTool: await db
      .select({ name, ...CALLS })
      .from(runCounts)
      .where(and(where, ne(kind, 'run')))
      .groupBy(name)
      .orderBy(name),
  }
}
