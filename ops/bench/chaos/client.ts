// A client as it should be written: it repeats a request under one key, and a viewer goes on from its last event.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { WebSocket } from 'ws'
import type { SessionEvent, Transient } from '../../../server/protocol/events.ts'
import { TEST_TOKEN } from '../../testing/client.ts'

const ANSWER_MS = 5_000
const GIVE_UP_MS = 90_000
const RETRY_MS = 300
const AUTHORIZATION = { authorization: `Bearer ${TEST_TOKEN}` }

/** Asks one server after another. Only no answer and 503 are asked again: any other error is a fault of the product. */
export async function insist<T>(pickUrl: () => string, route: string, body?: unknown): Promise<T> {
  const [method, path] = route.split(' ')
  const headers = { ...AUTHORIZATION, 'idempotency-key': randomUUID() }
  for (const end = Date.now() + GIVE_UP_MS; Date.now() < end; await sleep(RETRY_MS)) {
    const init = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(ANSWER_MS) }
    const answer = await fetch(pickUrl() + path, init)
      .then(async (response) => ({ status: response.status, text: await response.text() }))
      .catch(() => undefined)
    if (!answer || answer.status === 503) continue
    if (answer.status < 300) return JSON.parse(answer.text) as T
    throw new Error(`${route} answered ${answer.status}: ${answer.text}`)
  }
  throw new Error(`No server answered ${route}.`)
}

/** Adds each event that arrives to `seen`, unfiltered. Gives the way to stop. */
export function view(pickUrl: () => string, id: string, seen: SessionEvent[]): () => void {
  let socket: WebSocket
  let stopped = false
  function connect(): void {
    if (stopped) return
    const address = `${pickUrl()}/api/sessions/${id}/live?after=${seen.at(-1)?.seq ?? 0}`
    socket = new WebSocket(address, { headers: AUTHORIZATION, handshakeTimeout: ANSWER_MS })
    socket.on('message', (data) => {
      const frame = JSON.parse(String(data)) as SessionEvent | Transient
      if ('seq' in frame) seen.push(frame)
    })
    socket.on('error', () => {})
    socket.on('close', () => setTimeout(connect, RETRY_MS))
  }
  connect()
  return () => {
    stopped = true
    socket.terminate()
  }
}
