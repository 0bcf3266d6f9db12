// What the reports of models' and of runs' usage share: which rows a reader sees, and how they are grouped.
import { and, between, eq, inArray, or, type SQL, sql } from 'drizzle-orm'
import type { PgColumn, PgTable, SelectedFields } from 'drizzle-orm/pg-core'
import type { Db } from '../db/database.ts'
import { projects, users } from '../db/schema.ts'
import type { UsageFilter } from '../protocol/pool.ts'
import type { User } from '../protocol/team.ts'
import { standingsOf } from './access.ts'

type Sums = PgTable & Record<'day' | 'personId' | 'projectId' | 'model', PgColumn>
type Group<Totals> = Totals & { id: string; name: string }
type Grouped<Totals> = { total: Totals } & Record<'byPerson' | 'byProject' | 'byModel' | 'byDay', Group<Totals>[]>

async function visibleTo(db: Db, reader: User, table: Sums): Promise<SQL | undefined> {
  if (reader.role === 'admin') return undefined
  const managed = [...(await standingsOf(db, reader))].flatMap(([id, standing]) => (standing === 'manager' ? [id] : []))
  return or(eq(table.personId, reader.id), inArray(table.projectId, managed))
}

/** The rows that a report covers. Admins see everything, managers all of their projects, and everyone their own. */
export async function usageScope(
  db: Db,
  reader: User,
  table: Sums,
  filter: UsageFilter & { from: string; to: string },
): Promise<SQL | undefined> {
  return and(
    await visibleTo(db, reader, table),
    between(table.day, filter.from, filter.to),
    ...(['personId', 'projectId', 'model'] as const).map((key) =>
      filter[key] ? eq(table[key], filter[key]) : undefined,
    ),
  )
}

/** `totals` selects what `Totals` describes. */
export async function groupUsage<Totals>(
  db: Db,
  table: Sums,
  totals: SelectedFields & Record<keyof Totals, unknown>,
  where: SQL | undefined,
): Promise<Grouped<Totals>> {
  const sums: SelectedFields = totals
  const by = async (id: PgColumn, name: PgColumn = id): Promise<Group<Totals>[]> =>
    (await db
      .select({ id: sql<string>`${id}`, name: sql<string>`coalesce(max(${name}), '')`, ...sums })
      .from(table)
      .leftJoin(users, eq(users.id, table.personId))
      .leftJoin(projects, eq(projects.id, table.projectId))
      .where(where)
      .groupBy(id)
      .orderBy(id)) as Group<Totals>[]
  return {
    total: (await db.select(sums).from(table).where(where))[0] as Totals,
    byPerson: await by(table.personId, users.name),
    byProject: await by(table.projectId, projects.name),
    byModel: await by(table.model),
    byDay: await by(table.day),
  }
}
