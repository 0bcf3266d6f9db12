// `npm run bench -- chaos [RUNS]`: three processes on a Postgres of their own, under kill -9, freezes and restarts of
// the database. It needs root on Linux, as the services tests do.
import { judge, type Verdict } from './chaos/judge.ts'
import { type Fault, storm } from './chaos/storm.ts'

/** The list of sessions, which it reads, gives no more. */
const MAX_RUNS = 490
const RUNS_A_WAVE = 25
const FAULTS: Fault[] = [
  { kill: 2 },
  { freeze: 1 },
  { database: 'crash', downMs: 3_000 },
  { kill: 0 },
  { freeze: 2 },
  // Longer than a heartbeat lasts, so that every job looks dead when the database is back.
  { database: 'clean', downMs: 12_000 },
  { kill: 1 },
  { kill: 2 },
]
const LABELS: Record<keyof Verdict, string> = {
  lost: 'Events lost',
  doubled: 'Events doubled',
  ranTwice: 'Commands run twice',
  ranUnheld: 'Commands begun without the job',
  stuck: 'Runs stuck or failed',
  late: 'Takeovers over 30 s',
}

const runs = Number(process.argv[2] ?? 200)
if (!Number.isInteger(runs) || runs < RUNS_A_WAVE || runs > MAX_RUNS)
  throw new Error(`The number of runs must be from ${RUNS_A_WAVE} to ${MAX_RUNS}.`)
const faults = FAULTS.slice(0, Math.floor(runs / RUNS_A_WAVE))
const evidence = await storm({ runs, faults, say: console.log, logLevel: process.env.LOG_LEVEL })
const { stories, executions, takeoversMs } = evidence
const events = stories.flatMap(({ seen }) => seen)
const interrupted = events.filter(({ type, data }) => type === 'tool.finished' && data.metadata.interrupted)
console.log(
  `\n${stories.length} sessions, ${events.filter(({ type }) => type === 'run.finished').length} runs, ` +
    `${events.length} events seen live, ${executions.length} commands run, ${interrupted.length} calls closed as interrupted`,
)
console.log(`Worst of ${takeoversMs.length} takeovers: ${(Math.max(...takeoversMs) / 1_000).toFixed(1)} s\n`)
for (const [name, faulty] of Object.entries(judge(evidence)) as [keyof Verdict, string[]][]) {
  console.log(`${LABELS[name].padEnd(32)}${faulty.length}`)
  for (const line of faulty.slice(0, 10)) console.log(`  ${line}`)
  if (faulty.length > 0) process.exitCode = 1
}
