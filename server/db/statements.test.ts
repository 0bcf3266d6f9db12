import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import { vector } from '@electric-sql/pglite-pgvector'
import fc from 'fast-check'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { createTestHome } from '../../ops/testing/database.ts'
import { keepStatements } from './statements.ts'

const ADD = 'insert into numbers values ($1)'

let home, client, plain
beforeAll(async () => {
  home = await createTestHome('')
  client = await PGlite.create(join(home.settings.THREADSMITH_HOME, 'db'), { extensions: { vector } })
  await client.exec('create table numbers (n integer primary key)')
  plain = client.query.bind(client)
  keepStatements(client)
})
afterAll(async () => {
  await client.close()
  await home.remove()
})

const outcome = (answer) => answer.catch(({ code, message }) => ({ code, message }))
const numbers = async () => (await plain('select n from numbers order by n')).rows.map(({ n }) => n)

test('a kept statement answers and fails as a fresh one does', async () => {
  const text = fc.string({ unit: 'binary' })
  const typed = fc.oneof(
    fc.tuple(fc.constantFrom('text', 'integer', 'json', 'no_such_type'), fc.option(text)),
    fc.tuple(fc.constantFrom('integer', 'bigint', 'float8'), fc.double()),
    fc.tuple(fc.constant('json'), fc.jsonValue()),
    fc.tuple(fc.constant('bytea'), fc.uint8Array()),
    fc.tuple(fc.constant('text[]'), fc.array(text)),
    fc.tuple(fc.constant('boolean'), fc.boolean()),
    fc.tuple(fc.constant('timestamptz'), fc.date()),
  )
  const property = fc.asyncProperty(typed, fc.constantFrom('array', 'object'), async ([type, value], rowMode) => {
    const query = [`select $1::${type} as value from generate_series(1, $2)`, [value, 2], { rowMode }]
    const wanted = await outcome(plain(...query))
    expect(await outcome(client.query(...query))).toEqual(wanted)
    expect(await outcome(client.transaction((tx) => tx.query(...query)))).toEqual(wanted)
  })
  await fc.assert(property, { seed: 11, numRuns: 150 })
})

test('a transaction keeps others out, and its failure undoes only its own work', async () => {
  let outside, ended
  const failing = client.transaction(async (tx) => {
    ended = tx
    await tx.query(ADD, [1])
    outside = client.query(ADD, [2])
    await tx.query('select $1::integer', [0])
    await tx.query(ADD, [1])
  })
  await expect(failing).rejects.toMatchObject({ code: '23505' })
  expect((await outside).affectedRows).toBe(1)
  await expect(ended.query(ADD, [3])).rejects.toThrow('closed')
  expect(await numbers()).toEqual([2])
})

test('notifications arrive, and only so many statements stay prepared', async () => {
  const heard = []
  await client.listen('news', (payload) => heard.push(payload))
  await client.query('select pg_notify($1, $2)', ['news', 'hello'])
  for (let n = 0; n < 250; n++) await client.query(`select $1::integer + ${n}`, [n])
  expect(heard).toEqual(['hello'])
  const { rows } = await plain('select name from pg_prepared_statements')
  expect(rows.length).toBeGreaterThanOrEqual(100)
  expect(rows.length).toBeLessThanOrEqual(101)
})
