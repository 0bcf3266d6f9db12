import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { type SQL, sql } from 'drizzle-orm'
import { type Db, rowsOf } from '../db/database.ts'
import { applyMigrations } from '../db/migrations.ts'
import { type Column, inPublic, listOf, listSequences, listTables } from './catalogue.ts'
import { tableFolder } from './dump.ts'
import { damaged, type Manifest } from './manifest.ts'

const VALUES_AT_ONCE = 10_000

type Row = (string | null)[]

function valueOf(cell: string | null, { type }: Column): SQL {
  if (cell === null) return sql`null`
  return type === 'bytea' ? sql`${Buffer.from(cell, 'base64')}::bytea` : sql`${cell}::text::${sql.raw(type)}`
}

async function loadTable(
  tx: Db,
  folder: string,
  name: string,
  columns: Column[],
  signal?: AbortSignal,
): Promise<number> {
  const names = listOf(columns.map((column) => sql`${sql.identifier(column.name)}`))
  const tupleOf = (line: string): SQL => {
    const row = JSON.parse(line) as Row
    if (row.length !== columns.length) throw damaged(`a row of ${name} has ${row.length} values`)
    return sql`(${listOf(row.map((cell, index) => valueOf(cell, columns[index]!)))})`
  }
  let count = 0
  for (const part of (await readdir(folder).catch(() => [])).sort()) {
    const lines = (await readFile(join(folder, part), 'utf8')).split('\n').filter(Boolean)
    count += lines.length
    while (lines.length > 0) {
      signal?.throwIfAborted()
      const tuples = lines.splice(0, Math.ceil(VALUES_AT_ONCE / columns.length)).map(tupleOf)
      await tx.execute(sql`insert into ${inPublic(name)} (${names}) overriding system value values ${listOf(tuples)}`)
    }
  }
  return count
}

/** Lets rows come in any order. Putting the keys back checks every reference. */
async function withoutForeignKeys(tx: Db, work: () => Promise<void>): Promise<void> {
  const keys = await rowsOf<{ owner: string; name: string; definition: string }>(
    tx,
    sql`select conrelid::regclass::text as owner, quote_ident(conname) as name, pg_get_constraintdef(oid) as definition
        from pg_constraint where contype = 'f' and connamespace = 'public'::regnamespace order by oid`,
  )
  for (const { owner, name } of keys) await tx.execute(sql.raw(`alter table ${owner} drop constraint ${name}`))
  await work()
  for (const { owner, name, definition } of keys)
    await tx.execute(sql.raw(`alter table ${owner} add constraint ${name} ${definition}`))
}

/**
 * Makes an empty database what the backup's was, in that release's schema; the next start upgrades it like any other.
 * Names and types come from our own migrations, so no SQL comes from the file. Gives the tables that are not ours.
 */
export async function loadDatabase(
  tx: Db,
  manifest: Manifest,
  folder: string,
  signal?: AbortSignal,
): Promise<string[]> {
  await applyMigrations(tx, manifest.migrations)
  const tables = await listTables(tx)
  await withoutForeignKeys(tx, async () => {
    for (const { name, columns } of tables) {
      const stored = manifest.tables.find((table) => table.name === name)
      if (!stored) throw damaged(`it lacks the table ${name}`)
      const ordered = stored.columns.flatMap((wanted) => columns.find((column) => column.name === wanted) ?? [])
      // A migration may have put rows there.
      await tx.execute(sql`delete from ${inPublic(name)}`)
      const rows = await loadTable(tx, join(folder, tableFolder(name)), name, ordered, signal)
      if (rows !== stored.rows) throw damaged(`it has ${rows} of the ${stored.rows} rows of ${name}`)
    }
  })
  for (const { name } of await listSequences(tx)) {
    const value = manifest.sequences[name]
    if (value) await tx.execute(sql`select setval('public.' || quote_ident(${name}), ${value}::text::bigint)`)
  }
  return manifest.tables.map(({ name }) => name).filter((name) => !tables.some((table) => table.name === name))
}
