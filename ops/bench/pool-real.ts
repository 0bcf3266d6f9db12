// Eight agent sessions at once through the whole server, on two real backends with real weights.
// The model reads every prompt and writes its tokens. Its words are then replaced by a script, so that every policy
// gets the same work. Needs the variables that `npm run test:services -- --keep` prints.
// `npm run bench -- pool-real [llama-server|ollama]`.
import { loadavg } from 'node:os'
import type { ModelRequest, Pool, Reply } from '../../server/models/types.ts'
import { percentile } from './figures/percentile.ts'
import type { Speeds } from './pool/constants.ts'
import { filler, round, startHarness } from './pool/harness.ts'
import { POLICIES, type PolicyName } from './pool/policies.ts'
import { ENGINES, type RealBackends, SLOTS } from './pool/real-backends.ts'
import { replay } from './pool/replay.ts'

const [SESSIONS, STEPS, TASK_TOKENS, FILE_TOKENS, OUTPUT_TOKENS] = [8, 4, 120, 60, 16]
const COMPARED = ['threadsmith', 'round-robin', 'one at a time'] as const

const files = Object.fromEntries(
  Array.from({ length: STEPS }, (_, n) => [`part-${n}.txt`, filler(`part${n}`, FILE_TOKENS)]),
)
const { server, projectId, use } = await startHarness(files)
const signal = new AbortController().signal

type Measured = Reply['usage'] & { askedAt: number; firstTokenMs: number; endedAt: number }

interface Run {
  lanes: Measured[][]
  all: Measured[]
  ms: number
  startedAt: number
  restarts: number
  failed: number
}

/** With `kill`, a backend gets SIGKILL while the first reply of a session's second step streams. */
async function run(policy: PolicyName, backends: RealBackends, kill = false): Promise<Run> {
  const lanes = new Map<string, Measured[]>()
  let [restarts, killed] = [0, !kill]
  const around =
    (complete: Pool['complete']): Pool['complete'] =>
    async (request, options) => {
      const steps = lanes.get(options.asker!.sessionId) ?? []
      lanes.set(options.asker!.sessionId, steps)
      const askedAt = performance.now()
      let firstAt: number | undefined
      const onDelta = (): void => {
        firstAt ??= performance.now()
        if (killed || steps.length === 0) return
        killed = true
        const busy = models.status().backends.map((backend) => backend.busy)
        process.kill(-backends.processes[busy.indexOf(Math.max(...busy))]!.pid, 'SIGKILL')
      }
      const reply = await complete(
        { ...request, maxOutputTokens: OUTPUT_TOKENS },
        { ...options, onDelta, onRestart: () => void restarts++ },
      )
      const endedAt = performance.now()
      steps.push({ ...reply.usage, askedAt, endedAt, firstTokenMs: (firstAt ?? endedAt) - askedAt })
      const calls = steps.length < STEPS ? [{ name: 'read_file', arguments: { path: `part-${steps.length}.txt` } }] : []
      return { ...reply, text: calls.length > 0 ? 'Reading on.' : 'Done.', problem: undefined, calls }
    }
  const models = await use({ policy, around, settings: backends.settings })
  const startedAt = performance.now()
  const outcomes = await Promise.all(
    Array.from({ length: SESSIONS }, async (_, index) => {
      const session = await server.open({ projectId, mode: 'ask', prompt: filler(`task${index}`, TASK_TOKENS) })
      while ((await session.view()).status !== 'idle') await new Promise((resolve) => setTimeout(resolve, 1_000))
      return (await session.finished()).outcome
    }),
  )
  const all = [...lanes.values()].flat()
  const ms = Math.max(...all.map(({ endedAt }) => endedAt)) - startedAt
  return {
    lanes: [...lanes.values()],
    all,
    ms,
    startedAt,
    restarts,
    failed: outcomes.filter((outcome) => outcome !== 'answered').length,
  }
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0)

function figuresOf({ lanes, all, ms, failed }: Run, logged: number | undefined): Record<string, number | string> {
  const cached = logged ?? sum(all.map(({ cachedTokens = 0 }) => cachedTokens))
  // A lane's prompt only grows, so all of its previous prompt is the prefix that a request shares with it.
  const pairs = lanes.flatMap((steps) =>
    steps.slice(1).map((step, index) => [steps[index]!.promptTokens, step.cachedTokens ?? 0] as const),
  )
  const reused = sum(pairs.map((pair) => Math.min(...pair))) / sum(pairs.map(([shared]) => shared))
  const firstTokens = all.map(({ firstTokenMs }) => firstTokenMs / 1_000)
  return {
    seconds: round(ms / 1_000),
    'first token: median, s': round(percentile(firstTokens, 0.5)),
    'p95, s': round(percentile(firstTokens, 0.95)),
    'tokens recomputed': sum(all.map(({ promptTokens }) => promptTokens)) - cached,
    'prefix reused, %': logged === undefined ? round(100 * reused) : 'not reported',
    failed,
    load: round(loadavg()[0]!),
  }
}

/** Measures what the simulator needs, apart from the runs that it is then to predict. */
async function calibrate(backends: RealBackends): Promise<Speeds> {
  const models = await use({ policy: 'round-robin', around: (complete) => complete, settings: backends.settings })
  const output = { type: 'array', items: { enum: ['one two three'] }, minItems: 100 }
  const time = async (
    count: number,
    promptTokens: number,
    maxOutputTokens: number,
  ): Promise<Reply['usage'] & { seconds: number }> => {
    const request: ModelRequest = {
      system: '',
      messages: [{ role: 'user', text: filler('calibration', promptTokens) }],
      tools: [],
      moreTools: [],
      output,
      maxOutputTokens,
    }
    const startedAt = performance.now()
    const replies = await Promise.all(Array.from({ length: 2 * count }, () => models.complete(request, { signal })))
    return { ...replies[0]!.usage, seconds: (performance.now() - startedAt) / 1_000 }
  }
  const reading = await time(1, 700, 1)
  await time(SLOTS, 0, 1)
  const one = await time(1, 0, 32)
  const four = await time(SLOTS, 0, 32)
  return {
    prefillTokensPerSecond: round(reading.promptTokens / reading.seconds),
    decodeTokensPerSecond: round(one.outputTokens / one.seconds),
    gainOfFour: round((SLOTS * one.seconds) / four.seconds, 2),
    loadSeconds: 0,
  }
}

/** The simulator's seconds for the same requests, arriving as they did and with the same pauses between them. */
function predict(policy: PolicyName, { lanes, startedAt }: Run, speeds: Speeds): number {
  const sharedTokens = Math.min(...lanes.map(([first]) => first!.promptTokens)) - TASK_TOKENS
  const replayed = lanes.map((steps) => ({
    person: 'one',
    startMs: steps[0]!.askedAt - startedAt,
    gapMs: sum(steps.slice(1).map((step, index) => step.askedAt - steps[index]!.endedAt)) / (steps.length - 1),
    steps: steps.map(({ promptTokens, outputTokens }) => ({ model: 'real', promptTokens, outputTokens, sharedTokens })),
  }))
  return replay({ gpus: 2, slots: SLOTS, cachedLanes: SESSIONS, speeds }, POLICIES[policy](), replayed).ms / 1_000
}

async function withBackends<T>(engine: string, work: (backends: RealBackends) => Promise<T>): Promise<T> {
  const backends = await ENGINES[engine]!()
  return work(backends).finally(() => Promise.all(backends.processes.map((child) => child.stop())))
}

try {
  const engines = process.argv[2] ? [process.argv[2]] : Object.keys(ENGINES)
  for (const engine of engines) {
    if (!ENGINES[engine]) throw new Error(`The engines are: ${Object.keys(ENGINES).join(', ')}.`)
    const speeds = engine === 'llama-server' ? await withBackends(engine, calibrate) : undefined
    const rows = []
    for (const policy of COMPARED)
      rows.push(
        await withBackends(engine, async (backends) => {
          const measured = await run(policy, backends)
          const simulated = speeds && { 'simulated, s': round(predict(policy, measured, speeds)) }
          return { policy, ...figuresOf(measured, backends.cachedTokens?.()), ...simulated }
        }),
      )
    console.log(`${engine}: ${SESSIONS} sessions of ${STEPS} steps on two backends of ${SLOTS} slots`, speeds ?? '')
    console.table(rows)
    const { failed, restarts } = await withBackends(engine, (backends) => run('threadsmith', backends, true))
    console.log(
      `With a backend killed in mid-stream: ${restarts} requests moved, and ${failed} of ${SESSIONS} runs failed.\n`,
    )
    if (failed > 0 || restarts === 0) process.exitCode = 1
  }
} finally {
  await server.close()
}
