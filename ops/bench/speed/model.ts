// A scripted model for timing. It speaks OpenAI's protocol, as every agent that is compared does, and keeps no request.
import type { ServerResponse } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { serve, type StandIn } from '../../testing/model-stand-ins.ts'

export const MODEL_NAME = 'scripted'
const CHARS_PER_TOKEN = 4

export interface Asked {
  body: Buffer
  /** When its last byte had arrived, by `performance.now()`. */
  at: number
}

export interface Said {
  text: string
  call?: { name: string; arguments: object }
  /** Called just before the reply's last bytes are sent. */
  onEnd?(at: number): void
}

export interface Pace {
  firstTokenMs: number
  tokensPerSecond: number
}

let calls = 0

function deltasOf({ text, call }: Said, chunkChars: number): object[] {
  const pieces = (whole: string): string[] => whole.match(new RegExp(`.{1,${chunkChars}}`, 'gs')) ?? []
  const words = pieces(text).map((content) => ({ role: 'assistant', content }))
  if (!call) return words
  const opening = { index: 0, id: `call_${++calls}`, type: 'function', function: { name: call.name, arguments: '' } }
  const rest = pieces(JSON.stringify(call.arguments)).map((part) => ({ index: 0, function: { arguments: part } }))
  return [...words, ...[opening, ...rest].map((part) => ({ tool_calls: [part] }))]
}

async function play(said: Said, { body }: Asked, response: ServerResponse, pace?: Pace): Promise<void> {
  const frame = (fields: object): string =>
    `data: ${JSON.stringify({ id: 'reply', object: 'chat.completion.chunk', created: 0, model: MODEL_NAME, ...fields })}\n\n`
  const choice = (delta: object, reason: string | null = null): string =>
    frame({ choices: [{ index: 0, delta, finish_reason: reason }] })
  const frames = deltasOf(said, pace ? CHARS_PER_TOKEN : 100_000).map((delta) => choice(delta))
  const [read, written] = [body.length, JSON.stringify(said).length].map((size) => Math.ceil(size / CHARS_PER_TOKEN))
  const usage = { prompt_tokens: read, completion_tokens: written, total_tokens: read! + written! }
  const ending = `${choice({}, said.call ? 'tool_calls' : 'stop')}${frame({ choices: [], usage })}data: [DONE]\n\n`

  response.setHeader('content-type', 'text/event-stream')
  const start = performance.now()
  for (let sent = 0; pace && frames.length > 0 && !response.destroyed; sent++) {
    // Each token has its own time, so that a busy machine does not slow the model down.
    const early = start + pace.firstTokenMs + (sent * 1_000) / pace.tokensPerSecond - performance.now()
    if (early > 0) await sleep(early)
    response.write(frames.shift())
  }
  said.onEnd?.(performance.now())
  response.end(frames.join('') + ending)
}

/** With no pace, a reply comes at once and in one piece, so that nobody can start on it before its time is taken. */
export function startTimedModel(script: (asked: Asked) => Said, pace?: Pace): Promise<StandIn> {
  return serve(({ url }, response, body) => {
    const asked = { body, at: performance.now() }
    if (url === '/v1/models') return response.end(JSON.stringify({ data: [{ id: MODEL_NAME }] }))
    if (url !== '/v1/chat/completions') return response.writeHead(404).end('{}')
    return play(script(asked), asked, response, pace)
  })
}
