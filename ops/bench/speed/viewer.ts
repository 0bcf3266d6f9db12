import { once } from 'node:events'
import { WebSocket } from 'ws'
import type { SessionEvent, Transient } from '../../../server/protocol/events.ts'

export interface Viewer {
  /** Settles once the end of this run has arrived. */
  runEnds(run: number): Promise<void>
  /** Leaves, and says what was wrong with what it got of a log that ends at this number. */
  leave(lastSeq: number): string | undefined
}

export interface Tally {
  /** From the `at` of an event, which is stamped before its commit, to its arrival. Both are this machine's clock. */
  onEvent(delayMs: number): void
  onDelta(): void
}

/** Watches a session from its start, and keeps nothing but its place. */
export async function openViewer(url: string, sessionId: string, token: string, tally: Tally): Promise<Viewer> {
  const socket = new WebSocket(`${url}/api/sessions/${sessionId}/live`, {
    headers: { authorization: `Bearer ${token}` },
  })
  let [seq, runsEnded] = [0, 0]
  let fault: string | undefined
  let wake = (): void => {}
  /** The text of the reply under way, which must be what its event then holds. */
  let streamed = ''

  socket.on('message', (bytes: Buffer) => {
    const arrivedAt = Date.now()
    const frame = JSON.parse(bytes.toString()) as SessionEvent | Transient
    if (frame.type === 'model.delta') {
      streamed += frame.data.text
      tally.onDelta()
    }
    if (!('seq' in frame)) return
    if (frame.seq !== seq + 1) fault ??= `event ${frame.seq} came after ${seq}`
    seq = frame.seq
    // Only the first event is older than the viewer.
    if (frame.type !== 'session.created') tally.onEvent(arrivedAt - Date.parse(frame.at))
    if (frame.type === 'model.replied') {
      if (streamed.trim() !== frame.data.text.trim()) fault ??= `the deltas before event ${seq} were not its text`
      streamed = ''
    }
    if (frame.type === 'run.finished') runsEnded++
    wake()
  })
  const lost = (why: unknown): void => {
    fault ??= `the connection ended (${String(why)})`
    runsEnded = Infinity
    wake()
  }
  socket.on('close', lost).on('error', lost)
  await once(socket, 'open')

  return {
    runEnds: (run) => new Promise((resolve) => (wake = () => void (runsEnded >= run && resolve()))()),
    leave(lastSeq) {
      socket.close()
      return fault ?? (seq === lastSeq ? undefined : `it got ${seq} of ${lastSeq} events`)
    },
  }
}
