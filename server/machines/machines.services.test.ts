import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { createClient, gate, TEST_TOKEN, until } from '../../ops/testing/client.ts'
import { createTestHome } from '../../ops/testing/database.ts'
import { watch } from '../../ops/testing/live.ts'
import { openSite, startHere } from '../../ops/testing/machines.ts'
import { BROKEN_SUM, commitFiles, createTestRepository, FIX_SUM } from '../../ops/testing/repository.ts'
import { startProcess } from '../../ops/testing/server.ts'
import { call } from '../../ops/testing/team.ts'
import { packagePath } from '../config/package-root.ts'

let site, database, front, workers, api, projectId

const addMachine = () => site.addMachine(database.settings.DATABASE_URL, { embedding: {} })
const open = async (prompt, project = projectId) =>
  api.session((await api.ok('POST /api/sessions', { projectId: project, mode: 'act', prompt })).id)
const script = (responder) => workers.forEach((worker) => worker.model.respond((request) => responder(request, worker)))
const results = (request) => request.messages.filter(({ role }) => role === 'tool').length
const statusOf = async (url) => (await fetch(url)).status
const readyWorkers = (count) =>
  until('the workers', async () => {
    const { processes } = await api.ok('GET /api/pool')
    return processes.filter(({ worker, state }) => worker && state === 'ready').length === count
  })

beforeAll(async () => {
  ;[site, database] = await Promise.all([openSite(), createTestHome()])
  // Together, on a database that has no tables yet.
  ;[front, ...workers] = await Promise.all(
    [['serve', '--no-worker'], ['worker'], ['worker']].map(async (command) => {
      const machine = await addMachine()
      const running = await startProcess({ ...machine.settings, THREADSMITH_MODEL_SLOTS: '4' }, { command })
      site.stops.push(running.close)
      return { ...machine, ...running }
    }),
  )
  api = createClient(() => front.url)
  await readyWorkers(2)
  const repo = createTestRepository(site.folder, BROKEN_SUM)
  projectId = (await api.ok('POST /api/projects', { name: 'Sum', repo, testCommand: '' })).id
})
afterAll(() => site.close().finally(database.remove))

test("a server shows every worker's backends, and a worker serves only probes and metrics", async () => {
  const { backends, processes } = await api.ok('GET /api/pool')
  expect(backends.map(({ worker }) => Number(worker.split(':').at(-1))).sort()).toEqual(
    workers.map(({ child }) => child.pid).sort(),
  )
  expect(processes.filter(({ api, worker }) => api && !worker)).toHaveLength(1)
  expect([front, ...workers].map(({ signInLink }) => Boolean(signInLink))).toEqual([true, false, false])
  const sandboxes = (await api.ok('GET /api/status')).checks.filter(({ name }) => name.startsWith('Sandbox'))
  expect(sandboxes.map(({ name }) => name.startsWith('Sandbox on '))).toEqual([true, true])

  const { url } = workers[0]
  expect(await Promise.all(['healthz', 'readyz', 'metrics'].map((path) => statusOf(`${url}/${path}`)))).toEqual([
    200, 200, 401,
  ])
  expect(await createClient(() => url).ok('GET /metrics')).toMatch(
    /threadsmith_backend_up.* 1[^]*threadsmith_workers 2/,
  )
  expect((await createClient(() => url).request('GET /api/sessions')).status).toBe(404)
})

test('a process that could only half work is refused, with the next move', async () => {
  const { settings } = await addMachine()
  const alone = { ...settings, DATABASE_URL: undefined }
  await expect(startHere(alone, 'worker')).rejects.toThrow(/A worker needs DATABASE_URL/)
  await expect(startHere({ ...alone, THREADSMITH_WORKER: 'false' })).rejects.toThrow(/no worker needs DATABASE_URL/)
  const ownKey = { ...settings, THREADSMITH_CREDENTIALS_KEY: undefined }
  await expect(startHere(ownKey, 'worker')).rejects.toThrow(/another key.*same THREADSMITH_CREDENTIALS_KEY/)
  await expect(startHere({ ...settings, THREADSMITH_COOKIE_SECRET: 'c'.repeat(32) })).rejects.toThrow(/COOKIE_SECRET/)

  const command = [packagePath('dist/integrations/cli/main.js'), 'doctor']
  const env = { PATH: process.env.PATH, ...ownKey }
  const said = await promisify(execFile)(process.execPath, command, { env, cwd: site.folder }).catch((error) => error)
  expect(said.stdout).toMatch(/missing +Key: .*another key/)
  expect(said.stdout.match(/ok +Process /g)).toHaveLength(3)
})

test('a folder that no worker can see is worked on, searched by meaning, and served by any server', async () => {
  const repo = createTestRepository(site.folder, { 'README.md': 'Adds numbers.\n' })
  const { id } = await api.ok('POST /api/projects', { name: 'Mine', repo })
  commitFiles(repo, BROKEN_SUM)
  const session = await open(undefined, id)
  const sample = await api.ok('POST /api/projects/sample')
  for (const folder of [repo, join(front.settings.THREADSMITH_HOME, 'sample')]) rmSync(folder, { recursive: true })
  script((request) => (results(request) === 0 ? { calls: [FIX_SUM] } : 'Done.'))
  await session.say('Make add add')
  expect((await session.finished()).outcome).toBe('verified')

  const second = await startHere({ ...(await addMachine()).settings, THREADSMITH_WORKER: 'false' })
  onTestFinished(second.close)
  const there = createClient(() => second.url)
  expect(second.signInLink).toBeUndefined()
  expect(await there.session(session.id).diff()).toContain('+  return a + b')
  expect((await there.ok('POST /api/projects/sample')).id).toBe(sample.id)
  const started = there.session((await there.ok('POST /api/sessions', { projectId: sample.id })).id)
  expect((await started.tool('read_file', { path: 'cart.js' })).success).toBe(true)
  expect((await api.request('POST /api/sessions', { projectId: id })).body.error.message).toMatch(/Cannot read the/)

  await until('the vectors', async () => {
    const { index } = await api.ok(`GET /api/projects/${id}`)
    return index.state === 'ready' && index.embedded > 0
  })
  const found = await api.ok(`POST /api/projects/${id}/search`, { query: 'export function add', method: 'vector' })
  expect(found.results[0].path).toBe('sum.mjs')
  expect([front.model.requests, front.model.embedded]).toEqual([[], []])
})

test('runs are shared evenly, none goes to a worker without a model, and a session stays where it was', async () => {
  const lacking = await startHere({ ...(await addMachine()).settings, THREADSMITH_MODEL: 'absent' }, 'worker')
  onTestFinished(lacking.close)
  expect((await (await fetch(`${lacking.url}/readyz`)).json()).error.message).toMatch(/has no model/)

  const held = gate()
  let asked = []
  script((_, worker) => (asked.push(worker), { text: 'Fine.', hold: held.passed }))
  const sessions = await Promise.all(Array.from({ length: 6 }, (_, index) => open(`Question ${index}`)))
  await until('all six', () => asked.length === 6)
  expect(workers.map((worker) => asked.filter((one) => one === worker).length)).toEqual([3, 3])
  held.open()
  for (const session of sessions) expect((await session.finished()).outcome).toBe('answered')

  for (const session of sessions) {
    const holder = workers.find(({ settings }) => existsSync(join(settings.THREADSMITH_HOME, 'sessions', session.id)))
    await until('the job to end', async () =>
      (await createClient(() => holder.url).ok('GET /metrics')).includes('threadsmith_jobs 0'),
    )
    asked = []
    await session.say('And then?')
    await session.finished()
    expect(asked.map(({ url }) => url)).toEqual([holder.url])
  }
})

test('SIGTERM lets a command finish, moves the run on, and sends viewers away', async () => {
  const [ledger, go] = ['ledger', 'go'].map((name) => join(site.folder, name))
  const command = `echo ran >> ${ledger}; until [ -e ${go} ]; do sleep 0.05; done; echo kept > a.txt`
  const asked = []
  script(
    (request, worker) => (asked.push(worker), results(request) === 0 ? call('shell_command', { command }) : 'Done.'),
  )
  const session = await open('Go')
  await until('the command', () => existsSync(ledger))
  const [first] = asked
  const exited = once(first.child, 'exit')
  first.child.kill('SIGTERM')
  await until('unready', async () => (await statusOf(`${first.url}/readyz`)) === 503)
  expect(await statusOf(`${first.url}/healthz`)).toBe(200)
  writeFileSync(go, '')

  expect((await session.finished()).outcome).toBe('unverified')
  expect(await exited).toEqual([0, null])
  expect((await session.waitFor('tool.finished')).data.success).toBe(true)
  expect([readFileSync(ledger, 'utf8'), await session.file('a.txt')]).toEqual(['ran\n', 'kept\n'])
  const other = workers.find((worker) => worker !== first)
  expect(asked.map(({ url }) => url)).toEqual([first.url, other.url])

  // What lies in the first worker's folder, as a killed command would leave it, is no longer the session's.
  writeFileSync(join(first.settings.THREADSMITH_HOME, 'sessions', session.id, 'workspaces/main/files/stray'), '')
  other.child.kill('SIGTERM')
  await until('no worker', async () => (await api.ok('GET /api/status')).checks.some(({ name }) => name === 'Workers'))
  const back = await startHere(first.settings, 'worker')
  onTestFinished(back.close)
  expect((await session.tool('shell_command', { command: 'ls' })).output).toMatch(
    /^a.txt\nsum.mjs\nsum.test.mjs\n\n.*rebuilt/,
  )

  const viewer = await watch(front.url, session.id, TEST_TOKEN)
  front.child.kill('SIGTERM')
  expect(await viewer.closed).toBe(1012)
})
