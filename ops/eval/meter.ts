// Stands between a rival and a model server of the OpenAI kind, to give it the product's temperature and a budget.
import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import { createParser } from 'eventsource-parser'
import { Agent, fetch } from 'undici'
import { TEMPERATURE } from '../../server/models/setup/choose.ts'
import { messageOf } from '../../server/protocol/errors.ts'
import { type Budget, SPENT } from './budget.ts'

interface ChatRequest {
  messages: { role: string }[]
  max_tokens?: number
  max_completion_tokens?: number
}

interface Chunk {
  usage?: { prompt_tokens: number; completion_tokens: number; prompt_tokens_details?: { cached_tokens?: number } }
}

export interface Meter {
  url: string
  /** The conversation as the rival last sent it, without its system prompt. */
  transcript(): string
  close(): Promise<void>
}

export async function startMeter(endpoint: string, budget: Budget): Promise<Meter> {
  // A processor can take longer over a prompt than fetch would wait.
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 })
  let messages: ChatRequest['messages'] = []

  async function relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { max_tokens, max_completion_tokens, ...body } = (await json(request)) as ChatRequest
    messages = body.messages
    const allowed = budget.allow(max_tokens ?? max_completion_tokens)
    if (!allowed) throw new Error(SPENT)
    const left = new AbortController()
    response.on('close', () => left.abort())
    const streamed = { stream: true, stream_options: { include_usage: true } }
    const answer = await fetch(`${endpoint.replace(/\/$/, '')}/chat/completions`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ ...body, ...streamed, max_tokens: allowed, temperature: TEMPERATURE }),
      signal: left.signal,
      dispatcher,
    })
    const parser = createParser({
      onEvent({ data }) {
        const { usage } = data === '[DONE]' ? {} : (JSON.parse(data) as Chunk)
        if (!usage) return
        const cachedTokens = usage.prompt_tokens_details?.cached_tokens
        budget.add({ promptTokens: usage.prompt_tokens, cachedTokens, outputTokens: usage.completion_tokens })
      },
    })
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') ?? 'text/event-stream' })
    for await (const text of answer.body!.pipeThrough(new TextDecoderStream())) {
      parser.feed(text)
      response.write(text)
    }
    response.end()
  }

  const server = createServer((request, response) => {
    relay(request, response).catch((error: unknown) => {
      if (response.headersSent) return void response.destroy()
      response.writeHead(400, { 'content-type': 'application/json' })
      response.end(JSON.stringify({ error: { message: messageOf(error) } }))
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    transcript: () =>
      messages
        .filter(({ role }) => role !== 'system')
        .map((message) => JSON.stringify(message))
        .join('\n'),
    async close() {
      server.close().closeAllConnections()
      await dispatcher.destroy()
    },
  }
}
