// Compares the log with what was kept outside it.
import { isDeepStrictEqual } from 'node:util'
import type { SessionEvent } from '../../../server/protocol/events.ts'

const TAKEOVER_LIMIT_MS = 30_000

/** What one client knows of its session, and what the servers say of it at the end. */
export interface Story {
  /** Each text that a server acknowledged, with its event's number where the answer gives one. */
  acknowledged: { text: string; seq?: number }[]
  /** Every event that came over a WebSocket, across all connections. */
  seen: SessionEvent[]
  log: SessionEvent[]
  status: string
  /** The file to which each command adds its mark, as a server chosen by lot gives it. */
  notes: string | null
}

export interface Evidence {
  stories: Story[]
  /** How many sessions the servers list. */
  listed: number
  /** A line for each time that a command really began, written by the command itself. */
  executions: { mark: string; at: number }[]
  takeoversMs: number[]
}

export interface Verdict {
  lost: string[]
  doubled: string[]
  ranTwice: string[]
  /** Began after the log had given it up, or without the log's word. */
  ranUnheld: string[]
  stuck: string[]
  late: string[]
}

function markIn(command: unknown): string {
  return /mark-\d+/.exec(String(command))?.[0] ?? ''
}

function judgeEvents({ acknowledged, seen, log }: Story, name: string, { lost, doubled }: Verdict): void {
  if (log.some(({ seq }, index) => seq !== index + 1)) lost.push(`${name}: the log has a gap`)
  if (seen.some(({ seq }, index) => seq <= (seen[index - 1]?.seq ?? 0)))
    doubled.push(`${name}: a viewer got an event twice`)
  if (new Set(seen.map(({ seq }) => seq)).size < log.length) lost.push(`${name}: a viewer missed events`)
  for (const event of seen)
    if (!isDeepStrictEqual(log[event.seq - 1], event)) lost.push(`${name}: event ${event.seq} is not as it was seen`)
  for (const { text, seq } of acknowledged) {
    const posted = log.filter(({ type, data }) => type === 'message.posted' && data.text === text)
    if (posted.length > 1) doubled.push(`${name}: "${text}" was posted ${posted.length} times`)
    if (!posted.some((event) => event.seq === (seq ?? event.seq))) lost.push(`${name}: "${text}" is missing`)
  }
  const steps = log.flatMap(({ type, data, run }) => {
    if (type === 'tool.requested') return `${type} ${markIn(data.arguments.command)}`
    if (type === 'tool.started' || type === 'tool.finished') return `${type} ${data.callId}`
    return type === 'run.finished' ? `${type} ${run}` : []
  })
  for (const step of steps.filter((one, index) => steps.indexOf(one) < index)) doubled.push(`${name}: ${step}`)
}

/** Gives the marks of the commands that the log says were started. */
function judgeCommands({ log, notes }: Story, name: string, { executions }: Evidence, verdict: Verdict): string[] {
  return log.flatMap(({ type, data: call }) => {
    if (type !== 'tool.requested') return []
    const mark = markIn(call.arguments.command)
    const [started, finished] = ['tool.started', 'tool.finished'].map((wanted) =>
      log.find((event) => event.type === wanted && 'callId' in event.data && event.data.callId === call.callId),
    )
    const ran = executions.find((execution) => execution.mark === mark)
    if (ran && finished && ran.at > Date.parse(finished.at)) verdict.ranUnheld.push(`${mark} began after it was closed`)
    if (finished?.type === 'tool.finished' && finished.data.success) {
      if (!ran) verdict.lost.push(`${name}: ${mark} is logged as done, and never ran`)
      if (!notes?.split('\n').includes(mark)) verdict.lost.push(`${name}: the files lack ${mark}`)
    }
    return started ? [mark] : []
  })
}

export function judge(evidence: Evidence): Verdict {
  const { stories, listed, executions, takeoversMs } = evidence
  const verdict: Verdict = { lost: [], doubled: [], ranTwice: [], ranUnheld: [], stuck: [], late: [] }
  const started = new Set<string>()
  for (const [index, story] of stories.entries()) {
    const name = `session ${index}`
    judgeEvents(story, name, verdict)
    for (const mark of judgeCommands(story, name, evidence, verdict)) started.add(mark)
    const ends = story.log.flatMap(({ type, data }) => (type === 'run.finished' ? [data] : []))
    if (story.status !== 'idle' || ends.length === 0) verdict.stuck.push(`${name} is ${story.status}`)
    for (const { outcome, reason } of ends)
      if (outcome === 'failed' || outcome === 'stopped') verdict.stuck.push(`${name} ended ${outcome}: ${reason}`)
  }
  if (listed !== stories.length)
    verdict[listed > stories.length ? 'doubled' : 'lost'].push(`${listed} sessions for ${stories.length} requests`)
  const marks = executions.map(({ mark }) => mark)
  verdict.ranTwice.push(...marks.filter((mark, index) => marks.indexOf(mark) < index))
  verdict.ranUnheld.push(
    ...marks.filter((mark) => !started.has(mark)).map((mark) => `${mark} was never logged as started`),
  )
  verdict.late.push(...takeoversMs.filter((ms) => ms > TAKEOVER_LIMIT_MS).map((ms) => `a takeover took ${ms} ms`))
  return verdict
}
