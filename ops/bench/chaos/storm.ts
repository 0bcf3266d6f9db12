// Three real processes work through scripted runs, in waves, and a fault strikes in the middle of each wave.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { SessionView } from '../../../server/protocol/commands.ts'
import { freePort } from '../../services/programs.ts'
import { createClient, until } from '../../testing/client.ts'
import { openSite, type Settings, type Site } from '../../testing/machines.ts'
import { createTestRepository } from '../../testing/repository.ts'
import type { ChatBody, Turn } from '../../testing/scripted-model.ts'
import { type ServerProcess, startProcess } from '../../testing/server.ts'
import { call, heard } from '../../testing/team.ts'
import { insist, view } from './client.ts'
import type { Evidence, Story } from './judge.ts'

const COMMANDS = [['serve'], ['serve'], ['worker']]
const COMMANDS_A_RUN = 2
const ARRIVAL_MS = 200
const COLLECTED_AT_ONCE = 10
const STUCK_MS = 75_000

/** The numbers name processes: 0 and 1 are servers with a worker, and 2 is a worker. */
export interface Fault {
  kill?: number
  freeze?: number
  database?: 'clean' | 'crash'
  downMs?: number
}

interface Machine {
  settings: Settings
  command: string[]
  running: ServerProcess
}

interface Client extends Story {
  id?: string
  /** The process whose model server was last asked about it. */
  holder?: number
}

export interface StormOptions {
  runs: number
  faults: Fault[]
  say?: (line: string) => void
  logLevel?: string
}

function describe({ kill, freeze, database }: Fault): string {
  const parts = [kill !== undefined && `kill -9 of ${kill}`, freeze !== undefined && `freeze of ${freeze}`]
  return [...parts, database && `${database} restart of Postgres`].filter(Boolean).join(' and ')
}

async function blow(
  site: Site,
  { runs, faults, say = () => {}, logLevel = 'silent' }: StormOptions,
): Promise<Evidence> {
  const postgres = await site.startPostgres()
  const ledger = join(site.folder, 'ledger')
  writeFileSync(ledger, '')
  const clients: Client[] = []
  const takeoversMs: number[] = []
  let marks = 0

  /** No two replies hold the same command, so a mark that is in the ledger twice is one command run twice. */
  function reply(request: ChatBody, holder: number): Turn {
    clients[Number(/Task (\d+)/.exec(heard(request))![1])]!.holder = holder
    if (request.messages.filter(({ role }) => role === 'tool').length >= COMMANDS_A_RUN) return 'Done.'
    const mark = `mark-${marks++}`
    return call('shell_command', {
      command: `echo ${mark} $(date +%s%3N) >> ${ledger}; sleep 1.5; echo ${mark} >> notes`,
    })
  }

  // They start together on an empty database.
  const machines = await Promise.all(
    COMMANDS.map(async (command, index): Promise<Machine> => {
      const { settings, model } = await site.addMachine(postgres.url)
      model.respond((request) => reply(request, index))
      Object.assign(settings, { PORT: String(await freePort()), THREADSMITH_MODEL_SLOTS: '8', LOG_LEVEL: logLevel })
      const machine = { settings, command, running: await startProcess(settings, { command }) }
      site.stops.push(() => machine.running.close())
      return machine
    }),
  )
  const servers = machines.slice(0, 2).map(({ running }) => running.url)
  const anyServer = (): string => servers[Math.floor(Math.random() * servers.length)]!
  const project = { name: 'Chaos', repo: createTestRepository(site.folder, { notes: '' }), testCommand: '' }
  const { id: projectId } = await insist<{ id: string }>(anyServer, 'POST /api/projects', project)

  async function arrive(delayMs: number): Promise<void> {
    const client: Client = { acknowledged: [], seen: [], log: [], status: '', notes: null }
    const prompt = `Task ${clients.push(client) - 1}`
    await sleep(delayMs)
    // Private, so that no prompt quotes another task, and the model can tell whose it is.
    const asked = { projectId, mode: 'act', prompt, private: true }
    const { id } = await insist<{ id: string }>(anyServer, 'POST /api/sessions', asked)
    client.id = id
    client.acknowledged.push({ text: prompt })
    const stop = view(anyServer, id, client.seen)
    site.stops.push(async () => stop())
    const text = 'Mind the notes'
    const { seq } = await insist<{ seq: number }>(anyServer, `POST /api/sessions/${id}/messages`, { text })
    client.acknowledged.push({ text, seq })
  }

  const list = async (url = anyServer): Promise<SessionView[]> =>
    (await insist<{ sessions: SessionView[] }>(url, 'GET /api/sessions?limit=500')).sessions
  const isOver = ({ seen }: Client): boolean => seen.some(({ type }) => type === 'run.finished')
  const logOf = (id: string, url: string): Promise<Story['log']> =>
    createClient(() => url)
      .session(id)
      .events()

  async function wave(fault: Fault, size: number): Promise<void> {
    const first = clients.length
    const arrivals = Promise.all(Array.from({ length: size }, (_, index) => arrive(index * ARRIVAL_MS)))
    arrivals.catch(() => {})
    const victims = [fault.kill, fault.freeze].filter((index) => index !== undefined)
    const heldBy = (index: number): Client[] =>
      clients.slice(first).filter((one) => one.holder === index && !isOver(one))
    // Once each victim has several runs, which is mostly while requests still arrive.
    const allBegun = (): boolean => clients.slice(first).every(({ holder }) => holder !== undefined)
    const isBusy = (index: number): boolean => heldBy(index).length >= (allBegun() ? 1 : size / 6)
    await until('runs to strike', () => (victims.length > 0 ? victims : [0]).every(isBusy))
    const struck = victims.flatMap(heldBy)
    const struckAt = Date.now()
    machines[fault.freeze ?? -1]?.running.child.kill('SIGSTOP')
    await machines[fault.kill ?? -1]?.running.close()
    if (fault.database) await postgres.restart(fault.database, () => sleep(fault.downMs))

    await arrivals
    const spared = servers.find((_, index) => !victims.includes(index))!
    const isQuiet = async (): Promise<boolean> => (await list(() => spared)).every(({ status }) => status === 'idle')
    // What is still running then is for the judge to report.
    await until('the wave to end', isQuiet, STUCK_MS).catch(() => {})
    const waits = []
    for (const { id } of struck) {
      // What the victim had under way may commit in the first moment.
      const next = (await logOf(id!, spared)).find(
        ({ at, actor }) => actor.kind !== 'user' && Date.parse(at) > struckAt + 500,
      )
      if (next) waits.push(Date.parse(next.at) - struckAt)
    }
    takeoversMs.push(...waits)
    const taken =
      waits.length > 0 ? `, ${waits.length} taken over within ${(Math.max(...waits) / 1_000).toFixed(1)} s` : ''
    say(`${describe(fault)}: ${size} runs${taken}`)

    machines[fault.freeze ?? -1]?.running.child.kill('SIGCONT')
    const dead = machines[fault.kill ?? -1]
    if (dead) dead.running = await startProcess(dead.settings, dead)
    for (const { running } of machines)
      await until('each process to be ready', async () => (await fetch(`${running.url}/readyz`)).ok)
  }

  for (const [index, fault] of faults.entries())
    await wave(fault, Math.ceil((runs - clients.length) / (faults.length - index)))

  const sessions = await list()
  const viewOf = (client: Client): SessionView | undefined => sessions.find(({ id }) => id === client.id)
  const caughtUp = (client: Client): boolean => client.seen.length >= (viewOf(client)?.lastSeq ?? 0)
  await until('the viewers', () => clients.every(caughtUp), 20_000).catch(() => {})
  async function collect(client: Client, url: string): Promise<void> {
    client.status = viewOf(client)?.status ?? 'gone'
    if (client.status === 'gone') return
    const session = createClient(() => url).session(client.id!)
    ;[client.log, client.notes] = await Promise.all([session.events(), session.file('notes')])
  }
  for (let at = 0; at < clients.length; at += COLLECTED_AT_ONCE)
    await Promise.all(clients.slice(at, at + COLLECTED_AT_ONCE).map((client) => collect(client, anyServer())))
  const lines = readFileSync(ledger, 'utf8').split('\n').filter(Boolean)
  const executions = lines.map((line) => line.split(' ')).map(([mark, at]) => ({ mark: mark!, at: Number(at) }))
  return { stories: clients, listed: sessions.length, executions, takeoversMs }
}

export async function storm(options: StormOptions): Promise<Evidence> {
  const site = await openSite()
  return blow(site, options).finally(site.close)
}
