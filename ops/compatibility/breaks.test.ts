import { expect, test } from 'vitest'
import { packagePath } from '../../server/config/package-root.ts'
import { knownMigrations } from '../../server/db/migrations.ts'
import { breaksOf } from './breaks.ts'
import { listReleases, readRecord } from './releases.ts'
import { migrationsOf } from './surface.ts'

const RELEASE = readRecord('0.1.0', 'surface')
const TEXT_OF_RELEASE = JSON.stringify(RELEASE)
const TEXT = { type: 'string' }

const json = (part) => part.content['application/json'].schema
const create = (s) => s.openapi.paths['/api/sessions'].post
const body = (s) => json(create(s).requestBody)
const view = (s) => json(s.openapi.paths['/api/sessions/{id}'].get.responses[200])
const log = (s) => s.openapi.paths['/api/sessions/{id}/events'].get
const variants = (s) => json(log(s).responses[200]).properties.events.items.anyOf

function breaksAfter(change) {
  const today = JSON.parse(TEXT_OF_RELEASE)
  change(today)
  return breaksOf(RELEASE, today)
}

test.each([
  [
    'a description to every route',
    (s) =>
      Object.values(s.openapi.paths)
        .flatMap(Object.values)
        .forEach((one) => (one.description = 'New')),
  ],
  ['a route', (s) => (s.openapi.paths['/api/new'] = { post: create(s) })],
  ['an optional input', (s) => (body(s).properties.title2 = TEXT)],
  ['an input that becomes optional', (s) => (body(s).required = [])],
  ['an input that may now be null', (s) => (body(s).properties.projectId.type = ['string', 'null'])],
  ['a higher limit', (s) => body(s).properties.prompt.maxLength++],
  ['a value', (s) => [body(s).properties.mode, view(s).properties.status].forEach((one) => one.enum.push('new'))],
  ['a field of an answer', (s) => (view(s).properties.more = TEXT) && view(s).required.push('more')],
  ['an event', (s) => variants(s).unshift({ type: 'object', properties: { type: { ...TEXT, enum: ['new'] } } })],
  ['wider access', (s) => (s.openapi.paths['/api/users'].get['x-access'] = 'member')],
  [
    'a setting, a flag and a migration',
    (s) => {
      s.settings.NEW = TEXT
      s.commands['threadsmith serve'].push('--new')
      s.stored['migration 9999_new'] = '1 a'
    },
  ],
])('adding %s breaks nothing', (_, change) => expect(breaksAfter(change)).toEqual([]))

test.each([
  ['route POST /api/sessions: removed', (s) => delete s.openapi.paths['/api/sessions'].post],
  ['answer 201: removed', (s) => delete create(s).responses[201]],
  ['POST /api/sessions body.prompt: removed', (s) => delete body(s).properties.prompt],
  ['body.prompt: newly required', (s) => body(s).required.push('prompt')],
  ['body.prompt: accepts less (maxLength)', (s) => body(s).properties.prompt.maxLength--],
  ['body.projectId: type changed', (s) => (body(s).properties.projectId = { type: 'number' })],
  ['body.projectId: accepts less (enum)', (s) => (body(s).properties.projectId.enum = ['a'])],
  ['body.mode: "ask" removed', (s) => body(s).properties.mode.enum.pop()],
  ['query.after: newly required', (s) => (log(s).parameters.at(-1).required = true)],
  ['200.lastSeq: removed', (s) => delete view(s).properties.lastSeq],
  ['200.lastSeq: type changed', (s) => (view(s).properties.lastSeq = TEXT)],
  ['200.id: type changed', (s) => (view(s).properties.id.type = ['string', 'null'])],
  ['200.id: no longer always there', (s) => (view(s).required = view(s).required.filter((name) => name !== 'id'))],
  ['200.status: "waiting" removed', (s) => view(s).properties.status.enum.pop()],
  ['200.events[].type: "session.archived" removed', (s) => (variants(s)[3].properties.type.enum = ['session.shelved'])],
  ['GET /api/sessions/{}/events: needs session:write, not session:read', (s) => (log(s)['x-access'] = 'session:write')],
  ['event run.finished: removed', (s) => delete s.events['run.finished']],
  ['event message.posted.text: removed', (s) => delete s.events['message.posted'].properties.text],
  ['tool read_file: removed', (s) => delete s.tools.read_file],
  ['tool read_file.limit: newly required', (s) => s.tools.read_file.required.push('limit')],
  ['setting PORT: removed', (s) => delete s.settings.PORT],
  ['setting SANDBOX_DRIVER: "none" removed', (s) => s.settings.SANDBOX_DRIVER.enum.pop()],
  ['command threadsmith models check: removed', (s) => delete s.commands['threadsmith models check']],
  ['command threadsmith serve --host=: removed', (s) => s.commands['threadsmith serve'].shift()],
  ['export threadsmith/plugin z: removed', (s) => s.exports['threadsmith/plugin'].pop()],
  ['stored migration 0001_sessions: changed', (s) => (s.stored['migration 0001_sessions'] += '0')],
  ['stored embedded Postgres version: changed', (s) => (s.stored['embedded Postgres version'] = '99')],
])('it finds %s', (expected, change) => expect(breaksAfter(change)).toEqual([expect.stringContaining(expected)]))

test.each(listReleases())('the migrations of %s are unchanged, and come first', (release) => {
  const released = Object.entries(readRecord(release, 'surface').stored).filter(([name]) =>
    name.startsWith('migration'),
  )
  expect(Object.entries(migrationsOf(packagePath())).slice(0, released.length)).toEqual(released)
})

test('migrations are in the order of their times, since drizzle skips one that is older than the last applied', () => {
  const times = knownMigrations().map(({ folderMillis }) => folderMillis)
  expect(times).toEqual([...new Set(times)].sort((a, b) => a - b))
})
