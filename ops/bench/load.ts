// Many sessions at work at once, each watched by ten people. The model is scripted, and all else is the built server.
//   tsx ops/bench/load.ts [memory|soak] [--seconds N] [--sessions N] [--sandbox bubblewrap] [--postgres URL] [--speed 1]
// `memory` is 25 sessions for two minutes, and `soak` 100 for ten. `--speed` hurries the model, to look for leaks.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createHistogram } from 'node:perf_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { addUser, type TestUser } from '../testing/people.ts'
import { percentile } from './figures/percentile.ts'
import { printLoad } from './search/corpus.ts'
import { startTimedModel } from './speed/model.ts'
import { judge, type Product, repositoryOf, startProduct } from './speed/product.ts'
import { openViewer, type Tally } from './speed/viewer.ts'
import { FILES, nextReply, PACE, requestFor } from './speed/work.ts'

const PARTS = { memory: { sessions: 25, seconds: 120 }, soak: { sessions: 100, seconds: 600 } }
const VIEWERS = 10
/** A session has two runs. Then a new one takes its place, so that whatever is kept for a session adds up. */
const RUN_STEPS = 10
/** Figures are given for each tenth of the time: a minute, in the full soak. */
const PERIODS = 10
/** One viewer of each session has the dashboard in sight, which asks this often where the tokens go. */
const CONTEXT_MS = 5_000
const RAMP_MS = 15_000
const END_MS = 300_000
const TARGETS = { delayMs: 250, growth: 1.1, megabytes: 700 }

const text = { type: 'string' } as const
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: text, sessions: text, postgres: text, speed: text, sandbox: { ...text, default: 'bubblewrap' } },
})
const speed = Number(values.speed ?? 1)
const pace = { firstTokenMs: PACE.firstTokenMs / speed, tokensPerSecond: PACE.tokensPerSecond * speed }

interface Times {
  add(ms: number): void
  at(percent: number): number
  count(): number
}

interface Period {
  delays: Times
  steps: Times
  deltas: number
  megabytes: number[]
}

/** Whole milliseconds. A histogram holds no zero, so each is kept as one more. */
function createTimes(): Times {
  const histogram = createHistogram()
  return {
    add: (ms) => histogram.record(Math.max(0, Math.round(ms)) + 1),
    at: (percent) => (histogram.count > 0 ? histogram.percentile(percent) - 1 : NaN),
    count: () => histogram.count,
  }
}

const createPeriod = (): Period => ({ delays: createTimes(), steps: createTimes(), deltas: 0, megabytes: [] })

interface Floor {
  product: Product
  projectId: string
  people: TestUser[]
  tally: Tally
  faults: string[]
  isOver(): boolean
}

let runs = 0

/** One session from its start to its end, with the checks of what it did and of what each viewer got. */
async function holdSession(floor: Floor, owner: TestUser, lengths: number[]): Promise<void> {
  const { product, projectId, people, tally, faults } = floor
  const { id } = await owner.ok<{ id: string }>('POST /api/sessions', { projectId, mode: 'act' })
  const session = owner.session(id)
  const viewers = await Promise.all(people.map(({ token }) => openViewer(product.url, id, token, tally)))
  const askForContext = (): unknown =>
    owner.ok(`GET /api/sessions/${id}/context`).catch((error: unknown) => faults.push(String(error)))
  const dashboard = setInterval(askForContext, CONTEXT_MS).unref()
  for (const [index, steps] of lengths.entries()) {
    if (index > 0 && floor.isOver()) break
    await session.say(requestFor(++runs, steps))
    await Promise.all(viewers.map((viewer) => viewer.runEnds(index + 1)))
  }
  clearInterval(dashboard)
  const events = await session.events()
  for (const { type, data } of events)
    if (type === 'tool.finished' && !data.success) faults.push(`${data.name} failed: ${data.error}`)
    else if (type === 'run.finished' && data.outcome === 'failed') faults.push(`A run failed: ${data.reason}`)
  for (const fault of viewers.map((viewer) => viewer.leave(events.length))) if (fault) faults.push(`A viewer: ${fault}`)
}

async function measure(part: keyof typeof PARTS, scratch: string): Promise<void> {
  const sessions = Number(values.sessions ?? PARTS[part].sessions)
  const seconds = Number(values.seconds ?? PARTS[part].seconds)
  const whole = createPeriod()
  let period = createPeriod()
  let start = Infinity
  const isOver = (): boolean => performance.now() - start > seconds * 1_000
  let modelMs = 0
  const repliedAt = new Map<number, number>()
  const model = await startTimedModel((asked) => {
    const said = nextReply(asked, isOver())
    const before = repliedAt.get(said.run)
    if (before) for (const { steps } of [whole, period]) steps.add(asked.at - before)
    const onEnd = (at: number): void => {
      if (!isOver()) modelMs += at - asked.at
      if (said.call) repliedAt.set(said.run, at)
      else repliedAt.delete(said.run)
    }
    return { ...said, onEnd }
  }, pace)
  const product = await startProduct(`${model.url}?provider=openai&slots=${sessions}`, values)
  try {
    const projectId = await product.addProject(repositoryOf(scratch, FILES))
    const people: TestUser[] = []
    while (people.length < VIEWERS)
      people.push(
        await addUser(() => product.url, `Person ${people.length}`, { role: 'member', projectIds: [projectId] }),
      )
    const tally: Tally = {
      onEvent: (ms) => [whole, period].forEach(({ delays }) => delays.add(ms)),
      onDelta: () => void period.deltas++,
    }
    start = performance.now()
    const floor: Floor = { product, projectId, people, tally, faults: [], isOver }
    let held = 0
    const seats = Array.from({ length: sessions }, async (_, seat) => {
      await sleep((RAMP_MS / speed) * (seat / sessions))
      // The first sessions differ in length, so that later ones do not all begin together.
      for (let lengths = [1 + (seat % (2 * RUN_STEPS))]; !isOver(); lengths = [RUN_STEPS, RUN_STEPS], held++)
        await holdSession(floor, people[seat % VIEWERS]!, lengths)
    }).map((seat) => seat.catch((error: unknown) => void floor.faults.push(String(error))))

    console.log(`\n${part}: ${sessions} sessions and ${sessions * VIEWERS} viewers for ${seconds} s`)
    console.log('until s | steps/s | deltas/s | commit to viewer: p50, p99 ms | reply to request: p50, p99 ms | MB')
    const memory: number[] = []
    const length = seconds / PERIODS
    while (memory.length < PERIODS) {
      const end = (memory.length + 1) * length
      for (; performance.now() - start < end * 1_000; await sleep(250))
        period.megabytes.push(product.megabytes('VmRSS'))
      const { delays, steps, deltas, megabytes } = period
      period = createPeriod()
      memory.push(percentile(megabytes, 0.5))
      const rates = [(steps.count() / length).toFixed(1), Math.round(deltas / length)]
      const spreads = [delays, steps].map((times) => `${times.at(50)}, ${times.at(99)}`)
      console.log([Math.round(end), ...rates, ...spreads, memory.at(-1)].join(' | '))
    }
    const ended = await Promise.race([Promise.all(seats), sleep(END_MS, false, { ref: false })])
    if (!ended) floor.faults.push(`A run had not ended ${END_MS / 1_000} s after the last one began.`)

    const { delays, steps } = whole
    console.log(`${held} sessions took ${steps.count()} steps, and ${delays.count()} events reached viewers.`)
    console.log(`Commit to viewer: median ${delays.at(50)} ms, p99 ${delays.at(99)} ms, worst ${delays.at(100)} ms.`)
    console.log(`Reply to request: median ${steps.at(50)} ms, p99 ${steps.at(99)} ms.`)
    // A server that falls behind makes fewer events, which would flatter every other figure.
    const share = Math.round((100 * modelMs) / (sessions * seconds * 1_000))
    console.log(`Sessions spent ${share}% of their time on the model's replies, and the rest on the server.`)
    console.log(`Peak memory, start-up included: ${product.megabytes('VmHWM')} MB.`)
    for (const fault of [...new Set(floor.faults)].slice(0, 10)) console.log(fault)
    judge('failed calls and runs, and viewers that did not get everything once and in order', floor.faults.length, 0, 0)
    if (part === 'memory') return judge('peak memory, MB', product.megabytes('VmHWM'), TARGETS.megabytes, 0)
    judge('commit to viewer, p99 ms', delays.at(99), TARGETS.delayMs, 0)
    judge('memory in the last tenth against the third', memory[9]! / memory[2]!, TARGETS.growth)
  } finally {
    await Promise.all([product.close(), model.close()])
  }
}

const unknown = positionals.find((name) => !(name in PARTS))
if (unknown) throw new Error(`There is no part "${unknown}". There are: ${Object.keys(PARTS).join(', ')}.`)
const scratch = mkdtempSync(join(tmpdir(), 'threadsmith-bench-'))
try {
  for (const part of positionals.length > 0 ? positionals : Object.keys(PARTS))
    await measure(part as keyof typeof PARTS, scratch)
  printLoad()
} finally {
  rmSync(scratch, { recursive: true, force: true })
}
