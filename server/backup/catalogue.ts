// What a database holds is asked of the database, so a backup takes in a new table without being told of it.
import { type SQL, sql } from 'drizzle-orm'
import { type Db, rowsOf } from '../db/database.ts'

export interface Column {
  name: string
  /** As SQL spells it. */
  type: string
}

export interface Table {
  name: string
  /** Without generated ones. */
  columns: Column[]
}

export function inPublic(name: string): SQL {
  return sql`public.${sql.identifier(name)}`
}

export function listOf(items: SQL[]): SQL {
  return sql.join(items, sql`, `)
}

/** Those of the `public` schema that belong to no extension. The job queue's are elsewhere. */
export async function listTables(db: Db): Promise<Table[]> {
  const columns = await rowsOf<Column & { owner: string }>(
    db,
    sql`select c.relname::text as owner, a.attname::text as name, format_type(a.atttypid, a.atttypmod) as type
        from pg_class c join pg_attribute a on a.attrelid = c.oid
        where c.relnamespace = 'public'::regnamespace and c.relkind = 'r'
          and a.attnum > 0 and not a.attisdropped and a.attgenerated = ''
          and not exists (select from pg_depend d where d.classid = 'pg_class'::regclass and d.objid = c.oid and d.deptype = 'e')
        order by c.relname, a.attnum`,
  )
  return [...new Set(columns.map(({ owner }) => owner))].map((name) => ({
    name,
    columns: columns.filter(({ owner }) => owner === name),
  }))
}

/** Null for one that has given no number yet. */
export function listSequences(db: Db): Promise<{ name: string; value: string | null }[]> {
  return rowsOf(
    db,
    sql`select sequencename::text as name, last_value::text as value from pg_sequences where schemaname = 'public' order by 1`,
  )
}

/** Makes values read and written as text the same on every server, and lifts the limits that suit short work. */
export async function settleTransaction(tx: Db): Promise<void> {
  const settings = {
    timezone: 'UTC',
    datestyle: 'ISO, YMD',
    intervalstyle: 'postgres',
    extra_float_digits: '3',
    statement_timeout: '0',
    idle_in_transaction_session_timeout: '0',
  }
  for (const [name, value] of Object.entries(settings))
    await tx.execute(sql`select set_config(${name}, ${value}, true)`)
}
